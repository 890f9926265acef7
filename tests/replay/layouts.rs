//! The layouts that ocldbg takes from compilers, held to what kernels see.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::{Finish, Need, On, Sandbox};

/// The name of a type, and the way from one of its values to each number in it.
type Made = (String, Vec<String>);

/// Declares a random type in `text`. Macros make its members.
fn declare(random: &mut Rng, depth: usize, text: &mut String) -> Made {
    let scalar = ["char", "ushort", "int", "float", "ulong", "real"][random.usize(..6)];
    let lanes = |count| (0..count).map(|lane| format!(".s{lane}")).collect();
    match random.usize(..if depth == 0 { 4 } else { 7 }) {
        _ if depth == 2 => {}
        0 | 1 => return (scalar.into(), vec![String::new()]),
        2 => return [("float3".into(), lanes(3)), ("short2".into(), lanes(2))][random.usize(..2)].clone(),
        3 => return ("Pair".into(), vec![".list[0]".into(), ".second".into()]),
        _ => {}
    }
    let (mut body, mut numbers) = (String::new(), Vec::new());
    for member in 0..2 + random.usize(..3) {
        let (of, inner) = declare(random, depth - 1, text);
        let (brackets, indices) = if random.usize(..4) == 0 { ("[2]", &["[0]", "[1]"][..]) } else { ("", &[""][..]) };
        let aligned = if random.usize(..6) == 0 { "__attribute__((aligned(32)))" } else { "" };
        _ = write!(body, "MEMBER({of}, {member}){brackets} {aligned}; ");
        numbers.extend(indices.iter().flat_map(|at| inner.iter().map(move |path| format!(".m{member}{at}{path}"))));
    }
    let (name, packed) =
        (format!("T{}", text.len()), if random.usize(..3) == 0 { "__attribute__((packed))" } else { "" });
    _ = writeln!(text, "typedef struct {packed} {{ {body}}} {name};");
    (name, numbers)
}

/// A sandbox with a kernel that counts the numbers which `iota` has put in their right places, the flags that launch
/// it, and the line that says that all are.
fn program(seed: u64) -> (Sandbox, String, String) {
    let mut text = "#define MEMBER(type, number) type m##number
typedef float real;
typedef union { struct { real first, second; }; float list[2]; } Pair;\n"
        .to_owned();
    let (mut random, mut flags, mut count) = (Rng::with_seed(seed), "--global 1".to_owned(), 0);
    let (mut parameters, mut body) = (String::new(), String::new());
    while count < 300 {
        let (name, numbers) = declare(&mut random, 2, &mut text);
        // A char must hold them all.
        if numbers.len() <= 60 {
            _ = write!(parameters, ", global {name} *p{name}");
            _ = write!(flags, " --arg p{name}[2]=iota");
            let both = [0, 1].into_iter().flat_map(|at| numbers.iter().map(move |path| format!("[{at}]{path}")));
            both.enumerate().for_each(|(value, path)| _ = writeln!(body, "*right += p{name}{path} == {value};"));
            count += 2 * numbers.len();
        }
    }
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", format!("{text}kernel void k(global int *right{parameters}) {{\n{body}}}\n"));
    (sandbox, flags, format!(" {count}\n"))
}

#[test]
fn every_number_of_a_generated_struct_is_where_the_kernel_reads_it() {
    need!(On::Cpus, "clang-16", "ld");
    for (seed, device) in [(1, "intel-cpu"), (2, "pocl"), (3, "oclgrind")] {
        let (sandbox, flags, right) = program(seed);
        // PoCL needs a linker on the path.
        std::os::unix::fs::symlink("ld".evidence(), sandbox.home().join("ld")).unwrap();
        let check = |input: &str, has_clang: bool| {
            let mut command = sandbox.ocldbg(On::Cpus, &format!("replay {input} -d {device} {flags} --arg right=0"));
            let replayed = command.envs((!has_clang).then_some(("PATH", sandbox.home()))).finish().success();
            assert!(replayed.stdout.split_inclusive('\n').next().unwrap().ends_with(&right), "{}", replayed.all());
        };
        // From the build itself, from clang, and from a second build that has debug information.
        check("k.cl", false);
        check("ocldbg-out/debug", true);
        check("ocldbg-out/debug", false);
    }
}

#[test]
fn clang_lays_structs_out_for_a_runtime_that_does_not_describe_them() {
    need!(On::Rusticl);
    let (sandbox, flags, right) = program(4);
    sandbox.run(On::Rusticl, &format!("replay k.cl {flags}")).success().prints(&right);
}

#[test]
fn a_type_that_is_only_declared_leaves_the_others_known() {
    need!(On::Intel);
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "k.cl",
        "struct hidden; typedef float Row[2]; typedef union { int i; float f; } Word;
kernel void k(global struct hidden *h, global Row *rows, global Word *word) { rows[0][1] = 2; word->i = 7; }",
    );
    let replayed = sandbox.run(On::Intel, "replay k.cl --global 1 --save out").success();
    replayed.prints("Row[1]    {[0]: 0.0, [1]: 2.0}").prints("uchar[4]  7, 0, 0, 0");
    let differing = sandbox.run(On::Intel, "replay ocldbg-out/debug --arg rows=1,1 --expect rows=@out/rows.npy");
    differing.exits(1).prints("rows[0][0]: expected 0.0, now 1.0");
}
