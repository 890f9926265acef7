//! The C program of a report, and the data that it reads. It has only the functions that it uses.

mod comparison;
mod launch;
mod text;

use text::{Host, literal};

use super::fault::{Fault, Shown};
use crate::device::Device;
use crate::error::Result;
use crate::launch::failure::LaunchFailure;

/// Each with its name.
pub(super) fn files(Shown { case, fault, .. }: &Shown, device: &Device) -> Result<Vec<(String, Vec<u8>)>> {
    let mut host = Host::default();
    host.uses(include_str!("start.c"));
    host.uses(if device.offline { include_str!("offline_device.c") } else { include_str!("device.c") });
    host.line("cl_device_id device;");
    host.line("cl_context context = open_device(device_name, &device);");
    host.line("cl_int status;");
    host.line("const char *source = read_file(\"kernel.cl\", 0);");
    host.line("cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);");
    host.line("check(status, \"clCreateProgramWithSource\");");
    host.line(&format!("status = clBuildProgram(program, 1, &device, {}, NULL, NULL);", literal(&case.options)));
    host.line("if (status != CL_SUCCESS)\n        print_log(program, device);");
    match &case.launch {
        None => {
            host.line("size_t size; /* Some runtimes generate code only for this. */");
            host.line("clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);");
            host.line("printf(\"The compiler has not crashed.\\n\");\n    return 0;");
        }
        Some(own) => {
            host.line("check(status, \"clBuildProgram\");\n");
            let seconds =
                if let Fault::Stops(LaunchFailure::Endless(limit)) = fault { Some(limit.as_secs()) } else { None };
            launch::write(&mut host, own, seconds)?;
            match fault {
                Fault::Wrong(_, expected) => comparison::write(&mut host, own, expected),
                _ => host.line("printf(\"The kernel has run to its end.\\n\");\n    return 0;"),
            }
        }
    }
    // A processor's name differs from machine to machine.
    let name = if device.gpu { device.name.clone() } else { format!("{}: ", device.platform) };
    let main =
        if matches!(fault, Fault::Wrong(..)) { include_str!("main.c") } else { include_str!("main_with_child.c") };
    Ok(host.finish(&name, main))
}
