//! The page that tells a vendor what goes wrong. Whatever comes from the user or the driver stands in an indented block.

use super::fault::{Fault, Shown};
use super::tester::Reference;
use crate::device::Device;

const BUILD_AND_RUN: &str = "cc *.c -lOpenCL -lm\n./a.out";

fn block(text: &str) -> String {
    let line = |line: &str| format!("    {}", line.replace(char::is_control, " ")).trim_end().to_owned() + "\n";
    text.trim_end().lines().map(line).collect::<String>() + "\n"
}

fn describe(device: &Device) -> String {
    format!("Device:   {}\nPlatform: {}\nDriver:   {}\n", device.name, device.platform, device.driver)
}

pub(super) fn text(shown: &Shown, device: &Device, reference: &Reference, is_reduced: bool) -> String {
    let Shown { case, fault, findings, unchecked } = shown;
    let (title, evidence) = match fault {
        Fault::Wrong(mismatch, _) => {
            let row = |[a, b, c]: [&str; 3]| format!("{a:<23} {b:<23} {c}\n");
            let rows = mismatch.elements.iter().map(|it| row([&it.element, &it.other_value, &it.value]));
            let table = block(&(row(["Element", "Expected", "Actual"]) + &rows.collect::<String>()));
            let source = match reference {
                Reference::Run(against) => match &against.device {
                    Some(other) => format!("are what this device gives:\n\n{}", block(&describe(other))),
                    None => format!(
                        "are what the same device gives with these options added:\n\n{}",
                        block(against.added_options())
                    ),
                },
                Reference::Files(files, _) if files.is_empty() => "are those of an earlier run.\n\n".into(),
                Reference::Files(..) => "were given by the reporter.\n\n".into(),
            };
            let count = mismatch.differing;
            (
                "An OpenCL kernel gives wrong values",
                format!("Elements that are wrong: {count}. The first are:\n\n{table}The expected values {source}"),
            )
        }
        Fault::Stops(failure) => (
            "An OpenCL kernel does not run to its end",
            format!("It should end. Instead:\n\n{}", block(&failure.to_string())),
        ),
        Fault::CrashesCompiler(words) => (
            "An OpenCL program crashes the compiler",
            format!("The build should succeed, or fail with a message. Instead:\n\n{}", block(words)),
        ),
    };

    let options = if case.options.is_empty() { "none" } else { &case.options };
    let mut facts = format!("{}Options:  {options}\n", describe(device));
    let mut checks = String::new();
    if let Some(launch) = &case.launch {
        let local = launch.local().map_or("left to the runtime".into(), |local| format!("{local:?}"));
        facts += &format!("Kernel:   {}\nGlobal:   {:?}\nLocal:    {local}\n", launch.kernel(), launch.global());
        let found: Vec<_> = findings.iter().map(|it| format!("{}: {}", it.code.name, it.message())).collect();
        checks = match unchecked {
            _ if !found.is_empty() => format!("The kernel has faults of its own, which may be the cause:\n\n{}", block(&found.join("\n"))),
            Some(why) => format!("The kernel could not be checked in full for faults of its own:\n\n{}", block(why)),
            None => "A run with checks found no race, no access out of bounds, no unset value and no undefined arithmetic in it.\n\n".into(),
        };
    }
    let (facts, command) = (block(&facts), block(BUILD_AND_RUN));
    let origin = if is_reduced { "what is left of the reporter's" } else { "the reporter's" };
    format!(
        "# {title}\n\n{facts}{evidence}{checks}## Running it\n\nIn this folder:\n\n{command}\
         The status is 1 while the fault shows, 0 once it is mended, and 2 if it could not be tried. An argument chooses another\n\
         device, by a part of its name or of its platform's.\n\n\
         This folder holds {origin} source and data, so mind whom you send it to.\n"
    )
}
