//! What decides how a kernel may be launched, though no instruction need show it.

use std::collections::HashMap;

use anyhow::Result;
use comgr_capture::Stage;
use kernel_listing::{Item, Program, c};

use super::changes::Values;
use crate::listing::View;

const ATTRIBUTES: [&str; 4] =
    ["reqd_work_group_size", "work_group_size_hint", "vec_type_hint", "intel_reqd_sub_group_size"];

/// Those of each of `kernels` on each side, from the latest evidence that both have.
pub fn of<'k>(views: [&View<'_>; 2], kernels: &[&'k str]) -> Result<[HashMap<&'k str, Values>; 2]> {
    let stated = views.map(|view| {
        let interfaces = view.final_code().iter().flat_map(|code| code.map.interfaces());
        let all: HashMap<_, _> = interfaces.map(|it| (it.kernel.as_str(), &it.properties)).collect();
        let values = |kernel| {
            all.get(kernel).map(|own| own.iter().map(|(name, value)| ((*name).into(), value.clone())).collect())
        };
        kernels.iter().filter_map(|&kernel| Some((kernel, values(kernel)?))).collect::<HashMap<_, Values>>()
    });
    let stage = [Stage::IrFrontend, Stage::Source].into_iter().find(|&stage| views.iter().all(|view| view.has(stage)));
    let Some(stage) = stage.filter(|_| stated.iter().any(HashMap::is_empty)) else { return Ok(stated) };
    let [a, b] = views.map(|view| {
        let listing = view.listing(stage)?;
        let of_kernel = |kernel: &str| {
            let root = listing.roots(kernel, view).pop()?;
            Some(if listing.is_c() { declared(&root, listing.uses(&root, view).collect()) } else { in_ir(&root) })
        };
        anyhow::Ok(kernels.iter().filter_map(|&kernel| Some((kernel, of_kernel(kernel)?))).collect())
    });
    Ok([a?, b?])
}

fn in_ir(kernel: &Item<'_>) -> Values {
    let all = kernel.attributes.iter().filter_map(|line| line.text.strip_suffix(')')?.split_once('('));
    all.filter(|(name, _)| ATTRIBUTES.contains(name)).map(|(name, value)| (name.into(), value.into())).collect()
}

fn tokens(item: &Item<'_>) -> Vec<String> {
    let text = Vec::from_iter(item.lines.iter().map(|line| line.text.as_str())).join("\n");
    c::tokens(text.as_bytes()).map(|token| token.name()).filter(|token| !token.trim().is_empty()).collect()
}

/// As the head of the kernel spells them, with the macros that it names written out.
fn declared(kernel: &Item<'_>, used: Vec<Item<'_>>) -> Values {
    let expand = |token: String| match used.iter().find(|it| !it.is_function && it.name == token) {
        Some(definition) => tokens(definition).into_iter().skip_while(|own| *own != token).skip(1).collect(),
        None => vec![token],
    };
    let head = tokens(kernel).into_iter().take_while(|token| token != "{");
    let head: String = head.flat_map(expand).flat_map(expand).collect();
    let value = |name: &str| Some(head.split_once(name)?.1.split_once('(')?.1.split("))").next()?.replace(',', ", "));
    ATTRIBUTES.iter().filter_map(|&name| Some((name.into(), value(name)?))).collect()
}
