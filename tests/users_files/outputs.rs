//! The flags that name an output.

use super::{KERNEL, ON, files, project, record};

#[test]
fn an_output_never_takes_the_place_of_an_input_or_of_a_capture_s_file() {
    need!(ON, "cc", "clang-16");
    let sandbox = project();
    record(&sandbox, "1", 1).success();
    sandbox.write("ocldbg-out/mine.html", "mine");
    sandbox.write("inc/deep.html", "#define STEP 1\n");
    sandbox.write("deep.cl", KERNEL.replace("\"inc.h\"", "<deep.html>"));
    sandbox.run(ON, "replay deep.cl -I inc --save ocldbg-out/saved").success();
    sandbox.write("ocldbg-out/saved/a.npy", "edited");
    sandbox.write("data.html", [0; 256]);
    sandbox.write("forced.h", "// The scan for headers does not see this one.\n");
    std::os::unix::fs::symlink("inc", sandbox.path("linked")).unwrap();
    let before = files(&sandbox.dir());
    for (command, cause) in [
        ("trace k.cl --emit inc.h", "inc.h is an input"),
        ("trace k.cl --html inc.h", "inc.h is an input"),
        ("trace deep.cl -I inc --html linked/deep.html", "is an input"),
        ("trace k.cl --arg a=@data.html --html data.html", "is an input"),
        ("trace k.cl --options '-include forced.h' --emit forced.h", "may be a header"),
        ("trace --launch scale --html data.html -- ./scale 1 --in=data.html", "is an input"),
        ("trace ocldbg-out/debug/k.launch.json --html inc/deep.html", "is an input"),
        ("trace ocldbg-out --html ocldbg-out/scale.launch/0-a.after.bin", "is part of a launch"),
        ("trace k.cl --html ocldbg-out/scale.launch.json", "is part of a launch"),
        ("trace k.cl --html ocldbg-out/mine.html", "is in a capture folder"),
        ("replay k.cl --save ocldbg-out/saved", "is in a capture folder"),
        ("report -o inc/deep.html", "is an input"),
        ("report -o ocldbg-out/scale.launch/0-a.before.bin", "is part of a launch"),
    ] {
        sandbox.run(ON, command).exits(2).says(cause).says("choose another");
        assert!(files(&sandbox.dir()) == before, "{command}");
    }
}

#[test]
fn an_output_replaces_its_earlier_self_and_outlives_the_capture() {
    need!(ON, "cc", "clang-16");
    let sandbox = project();
    sandbox.run(ON, "prepare k.cl").success();
    for value in ["1", "2"] {
        sandbox.run(ON, &format!("replay k.cl --arg a=fill:{value} --save ocldbg-out/k")).success().never("kept");
        sandbox.run(ON, &format!("trace k.cl --arg a=fill:{value} --html ocldbg-out/page")).success();
        sandbox.run(ON, "trace k.cl --emit probes.cl").success();
    }
    sandbox.run(ON, "run -- ./scale 1").success().never("kept");
    sandbox.run(ON, "replay k.cl --arg a=fill:2 --expect a=@ocldbg-out/k/a.npy").success().prints("as expected");
    assert!(sandbox.path("ocldbg-out/page").exists());
}

#[test]
fn an_edited_configuration_or_script_of_an_editor_is_kept() {
    need!(ON, "cc", "gdb");
    let sandbox = project();
    let configure = || sandbox.run(ON, "debug k.cl --vscode").success();
    let configurations = || sandbox.json(".vscode/launch.json")["configurations"].as_array().unwrap().clone();
    configure();
    configure().never("kept").prints("Added \"ocldbg: k\"");

    let mut file = sandbox.json(".vscode/launch.json");
    file["configurations"][0]["stopAtEntry"] = true.into();
    sandbox.write(".vscode/launch.json", file.to_string());
    configure().says("kept").prints("Added \"ocldbg: k-2\"");
    let script = sandbox.read(".vscode/ocldbg-k-2.sh").replace("\ncd ", "\nexport MINE=1\ncd ");
    sandbox.write(".vscode/ocldbg-k-2.sh", &script);
    for _ in 0..2 {
        configure().prints("Added \"ocldbg: k-3\"");
    }
    assert_eq!((configurations().len(), &configurations()[0]), (3, &file["configurations"][0]));
    assert_eq!(sandbox.read(".vscode/ocldbg-k-2.sh"), script);
}
