//! Archives, packages and compressed files, as their own tools make them.

use rayon::prelude::*;

use super::*;
use crate::support::{asset, entries};

fn wrap(sandbox: &Sandbox, kind: &str, file: &str, output: &str) {
    sandbox.command(On::Nothing, fixture("binaries/wrap")).args([kind, file, output]).finish().success();
}

fn kinds() -> Vec<String> {
    let listing = Command::new(fixture("binaries/wrap")).arg("kinds").finish().success().stdout;
    listing.split_whitespace().map(String::from).collect()
}

#[test]
fn each_kind_is_opened_and_names_the_way_down() {
    need_producers!();
    let sandbox = sandbox(&["bundle.bin"]);
    for kind in kinds() {
        wrap(&sandbox, &kind, "bundle.bin", "p");
        let way = match &*kind {
            "gzip" | "xz" | "zstd" | "bzip2" => "",
            "ar" => "(x.so)",
            "deb" => "(data.tar.xz)(lib/x.so)",
            "conda" => "(pkg-x.tar.zst)(lib/x.so)",
            "installer" => "(offset 0x29)(lib/x.so)",
            _ => "(lib/x.so)",
        };
        let report = report(&sandbox, "p", 0);
        assert_eq!(of_objects(&report, "path"), ["gfx90a", "gfx1030"].map(|it| format!("p{way}({it})")), "{kind}");
        assert_eq!(levels(&report)[..2], PAIR, "{kind}");
    }
    sandbox.assert_no_trace(&["bundle.bin", "p", "pair.cl", "scale.hip"]);
}

#[test]
fn no_nesting_hides_an_object_without_dwarf() {
    need_producers!();
    let (kinds, mut random) = (kinds(), Random(14));
    // Each kind is innermost twice. The deepest nestings pass the limit, and must fail all the same.
    let nesting = |(index, innermost)| {
        let outer: Vec<_> = (0..1 + index % 5).map(|_| &kinds[random.below(kinds.len())]).collect();
        [vec![innermost], outer].concat()
    };
    let nestings: Vec<_> = kinds.iter().chain(&kinds).enumerate().map(nesting).collect();
    nestings.par_iter().for_each(|nesting| {
        let sandbox = sandbox(&[]);
        sandbox.write("dist/good.so", sample("amd.so"));
        sandbox.write("dist/wrapped", sample("amd-no-dwarf.so"));
        nesting.iter().for_each(|kind| wrap(&sandbox, kind, "dist/wrapped", "dist/wrapped"));
        let mut codes = codes(&report(&sandbox, "dist", 1));
        codes.dedup();
        assert!(
            codes == ["error no-dwarf"] || nesting.len() > 4 && codes == ["error limit-exceeded"],
            "{nesting:?}: {codes:?}"
        );
    });
}

#[test]
fn what_is_joined_to_an_archive_or_shares_a_name_in_it_is_checked_too() {
    need_producers!();
    let sandbox = sandbox(&["amd.so", "amd-no-dwarf.so"]);
    for kind in ["zip-stored", "tar", "tgz", "cpio", "gzip", "xz", "zstd", "bzip2"] {
        wrap(&sandbox, kind, "amd.so", "good");
        wrap(&sandbox, kind, "amd-no-dwarf.so", "bad");
        for order in ["good bad", "bad good"] {
            shell(&sandbox, &format!("cat {order} > joined; head -c 1024 /dev/zero >> joined")).success();
            assert_eq!(codes(&report(&sandbox, "joined", 1)), ["error no-dwarf"], "{kind}: {order}");
        }
    }
    let twice = "import zipfile; z = zipfile.ZipFile('twice', 'w'); z.write('amd-no-dwarf.so', 'x'); z.write('amd.so', 'x'); z.close()";
    shell(&sandbox, &format!("/usr/bin/python3 -c \"{twice}\"")).success();
    assert_eq!(codes(&report(&sandbox, "twice", 1)), ["error no-dwarf"]);
}

#[test]
fn a_members_name_is_only_ever_shown() {
    need_producers!();
    let sandbox = sandbox(&["amd.so"]);
    let script = r#"tar -cPf p.tar --transform "s,.*,$HOME/out," amd.so; tar -rPf p.tar --transform 's,.*,../up,' amd.so
        ln -s /etc/passwd link; tar -rf p.tar link; rm link"#;
    shell(&sandbox, script).success();
    check(&sandbox, "p.tar -v")
        .success()
        .prints("p.tar(../up)")
        .prints("skipped p.tar(link): it is not a regular file");
    sandbox.assert_no_trace(&["amd.so", "p.tar", "pair.cl", "scale.hip"]);
    assert!(!sandbox.path("../up").exists());
}

#[test]
fn a_bomb_is_refused_under_a_cap_on_memory() {
    need_producers!();
    let sandbox = sandbox(&[]);
    // Joined streams unpack as one, so each of these gives 32 GiB. The zip and the tar files state their sizes.
    let script = r#"mkdir bombs; truncate -s 32M zeros
        for tool in gzip xz zstd bzip2; do
            $tool -c zeros > one; for _ in {1..10}; do cat one one > two; mv two one; done; mv one bombs/$tool
        done
        gzip -c bombs/gzip > bombs/twice
        for n in {1..12}; do ln zeros z$n; done; zip -q bombs/many.zip z?*
        truncate -s 3G hole; tar -cSf bombs/sparse hole
        { tar -c hole | head -c 512 | zstd; cat bombs/zstd; } > bombs/member"#;
    shell(&sandbox, script).success();
    for bomb in entries(&sandbox.path("bombs")) {
        let report = check_confined(&sandbox, &format!("bombs/{bomb}"));
        assert_eq!(codes(&report), ["error limit-exceeded"], "{bomb}");
        assert!(!report.to_string().contains("not enough memory"), "{bomb}: {report}");
    }
    // With the limit raised, it is the memory that runs out.
    assert!(check_confined(&sandbox, "bombs/zstd --max-unpacked 99999").to_string().contains("not enough memory"));
}

#[test]
fn a_real_rocm_wheel_gives_what_its_unpacked_files_give() {
    let wheel = asset("packages/cupy/cupy.whl");
    need!(wheel, "unzip");
    let sandbox = Sandbox::with(&[]);
    shell(&sandbox, &format!("ln -s '{}' .; unzip -q cupy.whl -d files", wheel.display())).success();
    let packed = report(&sandbox, "cupy.whl --require-target mi300x,gfx1201,gfx90a:xnack+", 1);
    assert_eq!((&packed["totals"]["objects"], &packed["totals"]["kernels"]), (&27.into(), &20_304.into()));
    assert_eq!(codes(&packed), ["error no-dwarf"; 27]);
    assert!(of_objects(&packed, "path").contains(&"cupy.whl(cupy/cuda/cub.cpython-312-x86_64-linux-gnu.so)(gfx942)"));

    // As a baseline, it excuses the same kernels under other paths.
    sandbox.write("baseline.json", packed.to_string());
    let unpacked = report(&sandbox, "files --baseline baseline.json --max-growth code_size=0,vgprs=0", 0);
    assert_eq!(unpacked["baseline"], serde_json::json!({"new_kernels": 0, "changes": []}));
    assert_eq!(unpacked["totals"]["skipped_files"], packed["totals"]["skipped_files"]);
}
