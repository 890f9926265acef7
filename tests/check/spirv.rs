//! SPIR-V, alone and inside rusticl's program binary.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::*;

/// Makes `a.spv` from a source with these flags.
fn translate(sandbox: &Sandbox, source: &str, flags: &str) {
    let clang = "clang-15 -target spir64 -c -emit-llvm -Xclang -no-opaque-pointers";
    shell(sandbox, &format!("{clang} {flags} {source} -o a.bc; llvm-spirv-15 a.bc -o a.spv")).success();
}

/// For each entry point, worked out from what `spirv-dis` prints: its rows, the instructions that they cover, its
/// instructions, and the variables that it and its callees declare.
fn disassembled(sandbox: &Sandbox, file: &str) -> BTreeMap<String, [u64; 4]> {
    let listing = shell(sandbox, &format!("spirv-dis {file}")).success().stdout;
    let (mut entries, mut figures, mut calls) = (Vec::new(), HashMap::new(), HashMap::<_, Vec<_>>::new());
    let (mut function, mut has_line, mut is_new) = ("", false, false);
    for line in listing.lines() {
        let (result, instruction) = line.trim().split_once(" = ").unwrap_or(("", line));
        let own: &mut [u64; 4] = figures.entry(function).or_default();
        match instruction.split_whitespace().collect::<Vec<_>>()[..] {
            ["OpEntryPoint", _, _, name, ..] => entries.push(name.trim_matches('"')),
            ["OpFunction", ..] => function = result.trim_start_matches('%'),
            ["OpLine", _, number, _] | ["OpExtInst", _, _, "DebugLine", _, number, ..] => {
                (has_line, is_new) = (number != "0" && number != "%uint_0", true);
            }
            ["OpLabel" | "OpNoLine"] | ["OpExtInst", _, _, "DebugNoLine"] => has_line = false,
            ["OpExtInst", _, _, "DebugDeclare", ..] => own[3] += 1,
            ["OpExtInst", _, _, name, ..] if name.starts_with("Debug") => {}
            ["OpFunctionParameter" | "OpVariable" | "OpFunctionEnd", ..] => {}
            ref words => {
                own[0] += u64::from(has_line && std::mem::take(&mut is_new));
                own[1] += u64::from(has_line);
                own[2] += 1;
                if let ["OpFunctionCall", _, callee, ..] = words {
                    calls.entry(function).or_default().push(callee.trim_start_matches('%'));
                }
            }
        }
    }
    let kernel = |name: &str| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![name]);
        while let Some(next) = pending.pop() {
            if reached.insert(next) {
                pending.extend(calls.get(next).into_iter().flatten());
            }
        }
        let [rows, covered, total, _] = figures[name];
        (name.to_owned(), [rows, covered, total, reached.iter().map(|function| figures[function][3]).sum()])
    };
    entries.into_iter().map(kernel).collect()
}

#[test]
fn the_figures_agree_with_spirv_dis() {
    need_producers!();
    need!("spirv-dis", crate::support::darktable_kernels());
    let sandbox = sandbox(&["spirv-shader-100.bin", "rusticl.bin"]);
    let agree = |checked: &str, module: &str, count: usize| {
        let figures = |kernel: &Value| {
            let fields = ["/rows", "/code/covered", "/code/total", "/variables/covered"];
            (text(&kernel["name"]).to_owned(), fields.map(|field| kernel.pointer(field).unwrap().as_u64().unwrap()))
        };
        let ours: BTreeMap<_, _> = kernels(&report(&sandbox, checked, 0)).into_iter().map(figures).collect();
        assert!(ours.len() >= count, "{checked}");
        assert_eq!(ours, disassembled(&sandbox, module), "{checked}");
    };
    agree("spirv-shader-100.bin", "spirv-shader-100.bin", 2);
    sandbox.write("inner.spv", &dwarf_check::members(&sample("rusticl.bin"))[0].bytes);
    agree("rusticl.bin", "inner.spv", 2);
    for (source, count) in [(fixture("kernels/barrier.cl"), 1), (crate::support::darktable_kernels().join("dwt.cl"), 4)]
    {
        translate(&sandbox, &format!("'{}'", source.display()), "-g -O0 -fgnu89-inline");
        agree("a.spv", "a.spv", count);
    }
}

#[test]
fn each_level_of_debug_information_gets_its_verdict_and_its_advice() {
    need_producers!();
    let sandbox = sandbox(&[]);
    translate(&sandbox, "pair.cl", "-g -O2");
    assert_eq!(levels(&report(&sandbox, "a.spv --require variables,source", 0)), PAIR);
    shell(&sandbox, "objcopy -I binary -O binary --reverse-bytes=4 a.spv big-endian.spv").success();
    assert_eq!(levels(&report(&sandbox, "big-endian.spv", 0)), PAIR);
    shell(&sandbox, "echo >> pair.cl").success();
    assert_eq!(codes(&report(&sandbox, "a.spv", 0)), ["warning source-changed"]);

    translate(&sandbox, "pair.cl", "-gline-tables-only -O0");
    assert_eq!(codes(&report(&sandbox, "a.spv", 0)), ["warning no-variables"]);
    sandbox.write("lines.spv", sample("spirv-lines.bin"));
    let lines = report(&sandbox, "lines.spv", 0);
    assert_eq!(
        (codes(&lines), &kernels(&lines)[0]["first_line"]["line"]),
        (vec!["warning no-subprogram".into()], &8.into())
    );

    translate(&sandbox, "pair.cl", "-O0");
    check(&sandbox, "a.spv").exits(1).prints("no debug information for both kernels").prints("translation to SPIR-V");
    shell(&sandbox, "sed -i 's/^__kernel void second/__attribute__((nodebug)) &/' pair.cl").success();
    translate(&sandbox, "pair.cl", "-g -O0");
    assert_eq!(levels(&report(&sandbox, "a.spv", 1)), [PAIR[0], "second none 0/0"]);
}

#[test]
fn what_rusticl_builds_from_source_has_no_lines() {
    need!(On::Rusticl);
    let sandbox = sandbox(&[]);
    let mut build = sandbox.command(On::Rusticl, "python3");
    build.arg(fixture("binaries/program_binary.py")).args(["pair.cl", "", "a.bin"]).finish().success();
    assert_eq!(levels(&report(&sandbox, "a.bin", 1)), ["first none 0/0", "second none 0/0"]);
    check(&sandbox, "a.bin").prints("a.bin for rusticl").prints("rusticl refuses -g");
}
