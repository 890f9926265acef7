//! The disassembly, the occupancy, the live registers and the loops, against LLVM's tools and the compiler's own comments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::agreement::{list, manifest_builds, ocldbg, stage_file};
use super::{blur, prepare};
use crate::support::{Finish, Newer, On, Sandbox, darktable_kernels, darktable_programs, fixture};

/// For each address: the encoding, and the instruction with the address of any label that it names.
type Instructions = BTreeMap<u64, (String, String)>;

fn objdump(object: &Path, device: &str) -> Instructions {
    let mut command = Command::new("llvm-objdump-16");
    // It is older than gfx942, which has the instructions of gfx940.
    command.args(["--triple=amdgcn-amd-amdhsa", "--mcpu=gfx940"].iter().filter(|_| device == "gfx942"));
    let text = command.arg("-d").arg(object).finish().success().stdout;
    let (mut symbols, hex) =
        (BTreeMap::new(), |text: &str| u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok());
    for (address, name) in text.lines().filter_map(|line| line.strip_suffix(">:")?.split_once(" <")) {
        symbols.insert(name, hex(address).unwrap());
    }
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let amd = |line: &str| {
        let (code, comment) = line.split_once("//")?;
        let (address, rest) = comment.split_once(':')?;
        let (encoding, target) = rest.split_once('<').unwrap_or((rest, ""));
        let code = match target.trim_end_matches('>') {
            "" => words(code),
            target => {
                let (symbol, offset) = target.split_once('+').unwrap_or((target, "0"));
                format!("{} .L{:x}", code.split_whitespace().next()?, symbols[symbol] + hex(offset)?)
            }
        };
        Some((hex(address)?, (words(encoding).to_lowercase(), code)))
    };
    let x86 = |line: &str| {
        let (address, rest) = line.split_once(':')?;
        let (encoding, code) = rest.split_once('\t')?;
        let code = words(code.split(['#', '<']).next()?);
        Some((hex(address)?, (words(encoding), if code.starts_with('j') { code.replace(" 0x", " .L") } else { code })))
    };
    text.lines().filter_map(|line| if device.starts_with("gfx") { amd(line) } else { x86(line) }).collect()
}

/// Gives the number of instructions compared.
fn compare_disassembly(capture: &Path, build: &Value, stage: &str, on: On) -> usize {
    let (sandbox, device) = (Sandbox::with(&[]), build["device"]["id"].as_str().unwrap());
    let mut show =
        sandbox.ocldbg(on, &format!("show {stage} --all --format json --program {} -d {device}", build["program"]));
    let ours = show.arg(capture).finish().success().json();
    let theirs = objdump(&stage_file(capture, build, stage), device);
    let mut compared = 0;
    for definition in list(&ours["definitions"]) {
        let lines: Vec<_> = list(&definition["lines"]).iter().filter(|line| line["kind"] == "code").collect();
        let Some((first, last)) = lines.first().zip(lines.last()) else { continue };
        let expected = theirs.range(first["address"].as_u64().unwrap()..last["row"]["end"].as_u64().unwrap());
        assert_eq!(expected.clone().count(), lines.len(), "{}", definition["name"]);
        for (line, (address, (encoding, text))) in lines.iter().zip(expected) {
            assert_eq!((line["address"].as_u64(), line["encoding"].as_str()), (Some(*address), Some(&**encoding)));
            let own = line["text"].as_str().unwrap();
            // The two write x86's numbers in other bases, and its calls to other places.
            let numbers = regex_lite::Regex::new(r"-?\b(0x[0-9a-f]+|\d+)\b");
            match own.split_once(" # <") {
                _ if device.starts_with("gfx") => assert_eq!(own.split(" ; ").next().unwrap(), text, "{address:#x}"),
                Some(_) => assert_eq!(own.split(' ').next(), text.split(' ').next()),
                None => {
                    assert_eq!(numbers.clone().unwrap().replace_all(own, "N"), numbers.unwrap().replace_all(text, "N"))
                }
            }
        }
        compared += lines.len();
    }
    compared
}

/// The text of each function in the compiler's assembly, up to the next.
fn assembly(capture: &Path, build: &Value) -> BTreeMap<String, String> {
    let text = std::fs::read_to_string(stage_file(capture, build, "asm")).unwrap();
    let functions = text.split("; -- Begin function ").skip(1);
    functions.map(|text| (text.lines().next().unwrap().to_owned(), text.to_owned())).collect()
}

/// Gives the occupancies that were met.
fn compare_occupancy(capture: &Path) -> Vec<u64> {
    let mut met = Vec::new();
    for build in list(&ocldbg(capture, "stages")["builds"]) {
        let assembly = assembly(capture, build);
        for kernel in list(&build["kernels"]) {
            let text = &assembly[kernel["name"].as_str().unwrap()];
            let stated = text.split("; Occupancy: ").nth(1).unwrap().lines().next().unwrap();
            // The compiler counts local memory in bytes. This many are whole granules on every processor.
            let has_part_granule = kernel["resources"]["lds"].as_u64().unwrap() % 5120 != 0;
            if has_part_granule && kernel["occupancy"]["limits"].to_string().contains("lds") {
                assert!(stated.parse().ok().is_none_or(|most| kernel["resources"]["occupancy"].as_u64() <= Some(most)));
                continue;
            }
            // With a call, a later LLVM leaves a formula for the assembler.
            if !(Newer::Rocm7.is_in_use() && stated.starts_with("occupancy(")) {
                assert_eq!(kernel["resources"]["occupancy"].to_string(), stated, "{}: {kernel}", build["device"]);
                met.push(stated.parse().unwrap());
            }
        }
    }
    met
}

/// Gives, for each kernel, its peak of vector registers and how many it is allocated.
fn compare_registers_and_loops(capture: &Path, build: &Value) -> Vec<(u64, u64)> {
    let (assembly, mut peaks) = (assembly(capture, build), Vec::new());
    for stage in ["asm", "binary"] {
        let flags = format!("--all --stage {stage} --program {} -d {}", build["program"], build["device"]["id"]);
        for function in list(&ocldbg(capture, &format!("show registers {flags}"))["functions"]) {
            let unknown = list(&function["unknown"]).iter().filter_map(Value::as_str);
            let unknown: Vec<_> =
                unknown.filter(|name| !name.contains("movrel") && !name.contains("gpr_idx")).collect();
            assert_eq!(unknown, [""; 0], "{}", function["name"]);
            for (class, peak) in function["peaks"].as_object().unwrap() {
                let Some(allocated) = peak["allocated"].as_u64() else { continue };
                let live = peak["live"].as_u64().unwrap();
                assert!(live <= allocated, "{} has {live} of {allocated} {class} registers", function["name"]);
                assert!(list(&peak["definitions"]).iter().map(|it| it["live"].as_u64().unwrap()).sum::<u64>() >= live);
                peaks.extend((stage == "asm" && class == "vector").then_some((live, allocated)));
            }
        }
        for function in list(&ocldbg(capture, &format!("show cfg {flags}"))["functions"]) {
            let stated = assembly[function["name"].as_str().unwrap()].split("Loop Header: Depth=").skip(1);
            let mut stated: Vec<_> = stated.map(|rest| rest.lines().next().unwrap().to_owned()).collect();
            let mut depths: Vec<_> = list(&function["loops"]).iter().map(|found| found["depth"].to_string()).collect();
            stated.sort();
            depths.sort();
            assert_eq!(depths, stated, "{} in the {stage}", function["name"]);
        }
    }
    peaks
}

/// Gives the number of kernels.
fn all_agree(capture: &Path) -> usize {
    let (mut instructions, mut peaks) = (0, Vec::new());
    for (number, build) in manifest_builds(capture).iter().enumerate() {
        // libLLVM on the one, and COMGR on the other. A later COMGR prints some operands in another way.
        let on = if number % 2 == 0 && Newer::amd().is_none() { On::Amd } else { On::Nothing };
        instructions += compare_disassembly(capture, build, "binary", on);
        peaks.extend(compare_registers_and_loops(capture, build));
    }
    // An analysis that found nothing live would be within bounds too. The allocator wastes few registers.
    let (live, allocated) = peaks.iter().fold((0, 0), |sums, peak| (sums.0 + peak.0, sums.1 + peak.1));
    assert!(live * 10 > allocated * 8 && instructions > 500, "{live} of {allocated}, in {instructions} instructions");
    compare_occupancy(capture).len()
}

fn darktable(programs: &[PathBuf]) -> usize {
    let sandbox = Sandbox::with(&[]);
    let mut prepare = sandbox.ocldbg(On::Amd, "prepare -d gfx1030 --release -D AMD=1 -I");
    prepare.arg(darktable_kernels()).args(programs).finish().success();
    all_agree(&sandbox.path("ocldbg-out"))
}

#[test]
fn all_of_darktable_agrees() {
    need!(On::Amd, darktable_kernels(), "llvm-objdump-16");
    assert!(darktable(&darktable_programs()) > 280);
}

#[test]
fn some_of_darktable_agrees() {
    need!(On::Amd, darktable_kernels(), "llvm-objdump-16");
    assert_eq!(darktable(&["gaussian.cl", "liquify.cl"].map(|name| darktable_kernels().join(name))), 7);
}

#[test]
fn our_own_kernels_agree_on_gfx942() {
    need!(On::Amd, "llvm-objdump-16");
    let sandbox = blur();
    let others =
        ["kernels/barrier.cl", "kernels/noise.cl", "kernels/printf.cl", "kernels/reduce.cl", "views/pressure.cl"];
    sandbox.ocldbg(On::Amd, "prepare -d gfx942 --release blur.cl").args(others.map(fixture)).finish().success();
    assert!(all_agree(&sandbox.path("ocldbg-out")) >= 10);

    // Unoptimised code has calls and spills, and an object has yet to be told where its functions are.
    sandbox.run(On::Amd, "prepare -d gfx942 blur.cl").success();
    let (capture, build) = (sandbox.path("ocldbg-out"), &sandbox.builds()[0]);
    assert!(compare_disassembly(&capture, build, "object", On::Nothing) > 500);
    assert_eq!(compare_registers_and_loops(&capture, build).len(), Newer::Rocm7.gives(4, 2));
}

#[test]
fn x86_disassembly_agrees() {
    need!(On::Intel, "llvm-objdump-16");
    let sandbox = blur();
    prepare(&sandbox, On::Intel, "blur.cl --keep-opt");
    assert!(compare_disassembly(&sandbox.path("ocldbg-out"), &sandbox.builds()[0], "object", On::Nothing) > 100);
}

#[test]
fn occupancy_counts_local_memory_in_granules() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("views/lds-granule.cl", "k.cl");
    sandbox.run(On::Amd, "prepare k.cl -d gfx90a --release").success();
    // Five groups of 13,000 bytes fit in 64 KiB. But each is given 26 granules of 512, and five have room for 25 each.
    let occupancy = &sandbox.run(On::Nothing, "stages --format json").json()["builds"][0]["kernels"][0]["occupancy"];
    assert_eq!(*occupancy, serde_json::json!({"waves": 4, "most": 8, "limits": [{"by": "lds", "excess": 200}]}));
}

#[test]
fn occupancy_is_the_compilers_on_each_family_and_for_each_limit() {
    need!(On::Amd);
    let sandbox = Sandbox::with(&[]);
    sandbox.copy("views/occupancy.cl", "k.cl");
    let prepare = |devices: &str, [vgprs, sgprs, lds]: [u64; 3], more: &str| {
        let defines = format!("-D VGPR={} -D SGPR={} -D LDS={lds}", vgprs - 1, sgprs - 1);
        sandbox.run(On::Amd, &format!("prepare k.cl --keep-opt {devices} {defines} {more}")).success();
        compare_occupancy(&sandbox.path("ocldbg-out"))
    };
    let newer = Newer::Rocm7.gives("-d gfx900 -d gfx950 -d gfx1151 -d gfx1201", "-d gfx803");
    let devices = format!("-d gfx908 -d gfx942 -d gfx1010 -d gfx1030 -d gfx1100 -d gfx1102 {newer}");
    let mut met = prepare(&devices, [101, 95, 30_720], "");
    met.extend(prepare("-d gfx1030", [101, 95, 30_720], "--options -Wf,-mcumode"));
    assert!(met.into_iter().collect::<std::collections::BTreeSet<_>>().len() > 8);

    // Taking away as much as is said gains a wave, and one less does not.
    let kernels = || {
        let all = sandbox.run(On::Nothing, "stages --format json").success().json();
        ["vectors", "scalars", "tile"].map(|name| {
            list(&all["builds"][0]["kernels"]).iter().find(|it| it["name"] == name).unwrap()["occupancy"].clone()
        })
    };
    let amounts = [101, 95, 30_720];
    prepare("-d gfx906", amounts, "");
    let before = kernels();
    assert_eq!(before.each_ref().map(|it| it["limits"][0]["by"].as_str().unwrap()), ["vgprs", "sgprs", "lds"]);
    let text =
        sandbox.run(On::Nothing, "stages").success().prints("2  17 VGPRs too many").prints("2  amdgpu_waves_per_eu");
    text.prints("the size of its work-groups").prints("the hardware; local arguments may lower it");
    for (spared, gained) in [(1, 0), (0, 1)] {
        prepare(
            "-d gfx906",
            [0, 1, 2].map(|at| amounts[at] + spared - before[at]["limits"][0]["excess"].as_u64().unwrap()),
            "",
        );
        assert_eq!(
            kernels().map(|it| it["waves"].as_u64()),
            before.each_ref().map(|it| Some(it["waves"].as_u64().unwrap() + gained))
        );
    }

    let sorted = sandbox.run(On::Nothing, "stages --sort vgprs").success().never("Stage").stdout;
    assert!(sorted.lines().nth(1).unwrap().starts_with("vectors         k        gfx906"), "{sorted}");
    let sorted = sandbox.run(On::Nothing, "stages --sort occupancy --format json").success().json();
    assert!(list(&sorted["kernels"]).is_sorted_by_key(|kernel| kernel["resources"]["occupancy"].as_u64()));
    sandbox.run(On::Nothing, "check --min occupancy=2").success();
    sandbox
        .run(On::Nothing, "check --min occupancy=3")
        .exits(1)
        .prints("`asks_for_two` has occupancy 2")
        .never("`vectors` has");
}
