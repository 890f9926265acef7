//! `run --replace`

use super::applications::PYTHON;
use crate::support::{On, Sandbox};

const KERNEL: &str = "kernel void k(global int *v, int n)\n{\n    *v = n + OFFSET + STEP;\n}\n";

/// It has one program that is a preamble and a file, and one that it makes up.
const HOST: &str = "import numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
made_up = 'kernel void twice(global int *v, int n) { *v = %d * n; }' % 2
for text in '#include \"step.h\"\\n#define OFFSET 100\\n' + open('k.cl').read(), made_up:
    result, out = np.zeros(1, 'i4'), cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4)
    cl.Program(context, text).build('-I include').all_kernels()[0](queue, (1,), None, out, np.int32(7))
    cl.enqueue_copy(queue, result, out)
    print(result[0], end=' ')
";

fn replace_on(on: On) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    for (name, text) in [("k.cl", KERNEL), ("include/step.h", "#define STEP 10\n"), ("app.py", HOST)] {
        sandbox.write(name, text);
    }
    sandbox.write("new/k.cl", KERNEL.replace("n + OFFSET", "-n + OFFSET"));
    sandbox.write("new/step.h", "#define STEP 20\n");
    sandbox.write("new/thrice.cl", "kernel void twice(global int *out, int n) { *out = 3 * n; }");
    let run = |flags: &str| sandbox.run(on, &format!("run {flags} -- {PYTHON} app.py")).success();
    assert_eq!(run("--replace k.cl=new/k.cl").says("Replaced the kernels of k.").stdout, "103 14 ");
    assert_eq!(run("--replace twice=new/thrice.cl --replace include/step.h=new/step.h").stdout, "127 21 ");
    sandbox
}

#[test]
fn a_file_a_header_and_generated_text_are_replaced_and_another_signature_is_refused() {
    need!(On::Pocl, std::path::PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    let sandbox = replace_on(On::Pocl);
    let run = |flags: &str| sandbox.run(On::Pocl, &format!("run {flags} -- {PYTHON} app.py"));
    sandbox.write("new/thrice.cl", "kernel void twice(global int *v, float n) { *v = 3 * n; }");
    let refused = run("--replace twice=new/thrice.cl").exits(2).prints("117 14 ").never("Replaced");
    refused.says("changed from twice(global int* v, int n) to twice(global int* v, float n)");
    sandbox.write("new/k.cl", "nonsense");
    run("--replace k.cl=new/k.cl").exits(2).prints("117 14 ").says("the new text does not build").says("nonsense");
    run("--replace new/step.h=k.cl").exits(2).says("built nothing that holds the text of new/step.h");
    run("--replace absent=k.cl").exits(2).says("the capture has: k, twice").never("117");
}

#[test]
fn they_are_replaced_on_intel_and_rusticl_too() {
    need!(On::Intel, On::Rusticl, std::path::PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    replace_on(On::Intel);
    replace_on(On::Rusticl);
}
