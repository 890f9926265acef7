//! Which module of a crate uses which, as its syntax says. A name that is passed on by `pub use` counts where it is defined.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Attribute, ItemMod, ItemUse, UseTree, Visibility};
use walkdir::WalkDir;

/// The names on the way from a crate's root, which has none.
pub type Module = Vec<String>;
pub type Graph = BTreeMap<Module, BTreeSet<Module>>;

#[derive(Default)]
struct Names {
    imported: BTreeMap<String, Vec<String>>,
    used: Vec<Vec<String>>,
}

impl Names {
    fn import(&mut self, mut path: Vec<String>, tree: &UseTree, is_used: bool) {
        let (last, name) = match tree {
            UseTree::Path(inner) => {
                return self.import([path, vec![inner.ident.to_string()]].concat(), &inner.tree, is_used);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|it| self.import(path.clone(), it, is_used)),
            UseTree::Glob(_) => ("self".into(), None),
            UseTree::Name(it) => (it.ident.to_string(), None),
            UseTree::Rename(it) => (it.ident.to_string(), Some(it.rename.to_string())),
        };
        path.extend((last != "self").then_some(last));
        self.imported.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.used.extend(is_used.then_some(path));
    }
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(Vec::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The modules that stand inside a file are its tests.
    fn visit_item_mod(&mut self, _: &ItemMod) {}

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_attribute(&mut self, _: &Attribute) {}
}

/// The module that defines what a path in `from` names, if it is of this crate.
fn resolve(modules: &BTreeMap<Module, Names>, from: &Module, path: &[String], depth: usize) -> Option<Module> {
    let mut at = from.clone();
    for (index, name) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => at.clear(),
            "super" => _ = at.pop(),
            "self" => {}
            _ if modules.contains_key(&child) => at = child,
            // `use log::log` imports a name from another crate's namesake.
            _ => {
                return match modules[&at].imported.get(name).filter(|target| target[0] != *name && depth < 9) {
                    Some(target) => resolve(modules, &at, &[target, &path[index + 1..]].concat(), depth + 1),
                    None => (index > 0).then_some(at),
                };
            }
        }
    }
    Some(at)
}

pub fn read(src: &Path) -> Graph {
    let mut modules = BTreeMap::new();
    for path in WalkDir::new(src).into_iter().map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_some_and(|extension| extension == "rs") {
            let (mut names, name) = (Names::default(), path.strip_prefix(src).unwrap().with_extension(""));
            names.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            // A word alone is a variable, or was imported by a longer path.
            names.used.retain(|path| path.len() > 1 || names.imported.contains_key(&path[0]));
            let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
            modules.insert(parts.filter(|part| !["mod", "lib", "main"].contains(&part.as_str())).collect(), names);
        }
    }
    let uses = |(module, names): (&Module, &Names)| {
        let used = names.used.iter().filter_map(|path| resolve(&modules, module, path, 0));
        (module.clone(), used.filter(|other| other != module).collect())
    };
    modules.iter().map(uses).collect()
}

/// The graph in which each module that lies deeper counts as its folder at this depth.
pub fn at_depth(graph: &Graph, depth: usize) -> Graph {
    let (mut folded, fold) = (Graph::new(), |module: &Module| module[..depth.min(module.len())].to_vec());
    for (module, used) in graph {
        folded.entry(fold(module)).or_default().extend(used.iter().map(fold).filter(|other| *other != fold(module)));
    }
    folded
}

/// The imports that lie on a circle.
pub fn circles(graph: &Graph) -> Vec<String> {
    let leads_to = |from: &Module, to: &Module| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(module) = pending.pop() {
            pending.extend(graph[module].iter().filter(|next| seen.insert(*next)));
        }
        seen.contains(to)
    };
    let imports = graph.iter().flat_map(|(module, used)| used.iter().map(move |other| (module, other)));
    let on_circles = imports.filter(|(module, other)| leads_to(other, module));
    on_circles.map(|(module, other)| format!("{} uses {}", module.join("::"), other.join("::"))).collect()
}
