//! `trace --html`, in a real browser.

use crate::report::browser::Browser;
use crate::support::{Finished, On, Sandbox};

const KERNEL: &str = "void twice(int *x)
{
    *x *= 2; // </script><img src=x onerror=alert(1)>
}
kernel void k(global int *out)
{
    int i = get_global_id(0);
    int2 pair = (int2)(i, 1);
    pair.y = 5;
    for (int turn = 0; turn < 2; turn++)
        twice(&i);
    int last = i + SHIFT;
    out[get_global_id(0)] = last;
}
";

#[test]
fn two_traces_are_stepped_through_from_the_keyboard() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", KERNEL);
    sandbox.run(On::Intel, "trace k.cl -D SHIFT=0 --against=-DSHIFT=1 --work-item 3 --html t.html").exits(1);
    let mut page = Browser::open(&sandbox, &sandbox.path("t.html"), "");
    assert_eq!(page.texts(".side h2"), ["intel-cpu", "intel-cpu with -DSHIFT=1"]);
    assert_eq!(page.texts(".now"), ["k.cl:12  last = 12", "k.cl:12  last = 13"]);
    assert!(page.texts("#messages li")[0].starts_with("They first disagree at k.cl:12: last is 12"));
    assert_eq!(page.texts(".leading [data-line='3'] .values"), ["reads i = 6, i = 12"]);
    assert!(page.texts(".leading [data-line='3']")[0].contains("</script><img"));
    // The counter has left its scope, and `i` was changed through a pointer.
    let variables = ["i = 12", "last = 12", "out = out", "pair = (3, 1) (changed in part since)", "pair.y = 5"];
    assert_eq!(page.texts(".leading .variables-list button"), variables);

    let mut after = |keys: &[&str], selector: &str| {
        page.press(keys);
        page.texts(&format!(".leading {selector}")).join("; ")
    };
    assert_eq!(after(&["v", "Enter"], ".now"), "k.cl:3  i = 12");
    assert_eq!(after(&[], ".stack button"), "twice at k.cl:3; kernel at k.cl:11");
    assert_eq!(after(&[], ".variables-list button"), "x = &i");
    assert_eq!(after(&["o"], ".now"), "k.cl:10  turn = 2");
    assert_eq!(after(&["Home", "ArrowRight", "n", "n"], ".now"), "k.cl:9  pair.y = 5");
    assert_eq!(after(&["n", "n", "n"], ".now"), "k.cl:11  calls twice");
    assert_eq!(after(&["n"], ".now"), "k.cl:10  turn = 1");
    assert_eq!(after(&["p"], ".now"), "k.cl:11  calls twice");
    assert_eq!(after(&["ArrowRight", "ArrowRight", "ArrowLeft"], ".now"), "k.cl:1  x = &i");
    assert_eq!(after(&["End", "s"], ".memory button"), "out[3] = 13");
    assert_eq!(after(&["d"], ".now .wrong"), "last = 13");
    page.click(".leading [data-line='8']");
    assert_eq!(page.texts(".now"), ["k.cl:8  pair = (3, 1)"; 2]);
    assert!(page.sees(".leading [aria-current]"));

    // On a phone the controls, both sides' events and the current line's values are on the screen together.
    page.resize(375, 700);
    page.click("#controls [data-key=d]");
    page.click(".side:not(.leading) .now");
    assert_eq!(page.texts(".leading [aria-current] .values"), ["last = 12"]);
    for part in ["#controls button", ".leading .now", ".side:not(.leading) .now", ".leading [aria-current] .values"] {
        assert!(page.sees(part), "{part}");
    }
    let too_wide = "[...document.querySelectorAll('html, .listing')].some(node => node.scrollWidth > node.clientWidth)";
    assert_eq!(page.eval(&format!("[{too_wide}, innerWidth, scrollY]")), serde_json::json!([false, 375, 0]));
    page.eval("document.querySelector('#theme').click()");
    assert_eq!(page.eval("getComputedStyle(document.body).colorScheme"), "dark");
    page.assert_quiet();
}

/// Traces `k.cl`, and opens its page.
fn open(sandbox: &Sandbox, flags: &str) -> (Finished, Browser) {
    let finished = sandbox.run(On::Intel, &format!("trace k.cl {flags} --html t.html")).says("Wrote t.html");
    (finished, Browser::open(sandbox, &sandbox.path("t.html"), ""))
}

fn kernel(text: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", text);
    sandbox
}

fn copy_of(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.copy(fixture, "k.cl");
    sandbox
}

fn now(page: &mut Browser) -> String {
    page.texts(".leading .now").concat()
}

#[test]
fn a_race_opens_at_both_accesses_and_each_side_steps_back_to_its_barrier() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = copy_of("kernels/reduce-race.cl");
    let (text, mut page) = open(&sandbox, "--local 64 --arg in=iota");
    assert_eq!(page.texts(".side h2"), ["work-item 0", "work-item 1"]);
    let faults = page.texts(".now .wrong");
    assert!(faults.len() == 2 && faults.iter().all(|fault| text.stdout.contains(fault)), "{faults:?}\n{}", text.stdout);
    assert!(page.sees(".side [aria-current]") && page.sees(".side + .side [aria-current]"));
    let after_events = &text.stdout[text.stdout.find("Buffers").unwrap()..];
    assert!(page.texts("#summary")[0].ends_with(after_events.trim_end()));

    // What was read is the other work-item's first value, which leads to that store. The race is with its second.
    page.click(".leading [aria-current] .load");
    assert_eq!(
        (page.texts(".leading h2"), now(&mut page).split(" = ").next()),
        (vec!["work-item 1".into()], Some("k.cl:5  t[1]"))
    );
    page.press(&["End", "b", "s", "b"]);
    assert_eq!(page.texts(".now"), ["k.cl:6  barrier"; 2]);
    page.click("#views button");
    assert_eq!(page.texts(".side h2"), ["intel-cpu"]);
    page.click("#messages button");
    assert_eq!(page.texts(".now .wrong"), faults);
    page.assert_quiet();
}

#[test]
fn a_divergent_barrier_shows_who_came_and_who_left() {
    need!(On::Intel, "clang-16", "chromium");
    let source = "kernel void k(global int *out)\n{\n    int l = get_local_id(0);\n    if (l >= 5)\n        return;\n    barrier(CLK_LOCAL_MEM_FENCE);\n    out[l] = l;\n}\n";
    let sandbox = kernel(source);
    let (_, mut page) = open(&sandbox, "--global 8 --local 8");
    assert_eq!(page.texts(".side h2"), ["work-item 0", "work-item 5"]);
    assert!(page.texts(".now").iter().all(|now| now.contains("barrier-divergence")));
    assert_eq!(page.texts("[data-line='3'] .values"), ["l = 0", "l = 5"]);
    page.assert_quiet();
}

#[test]
fn events_that_are_missing_are_counted_and_a_late_divergence_is_still_shown() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = kernel(
        "kernel void k(global int *out)
{
    int sum = 0;
    for (int i = 0; i < 100000; i++)
        sum += i % 3;
    out[0] = sum + SHIFT;
}
",
    );
    let (_, mut page) = open(&sandbox, "--global 1 -D SHIFT=0");
    // Each turn has a condition and two assignments. The parameter, two declarations, the last condition and the store follow.
    let missing = 3 * 100_000 + 5 - 200_000;
    page.press(&["End"]);
    let notice = page.texts(".notice").concat();
    assert!(
        page.sees(".notice") && notice.contains(&format!("lacks {missing} later events")) && notice.contains("--line"),
        "{notice}"
    );
    page.click(".reached[data-line='6']");
    assert!(page.texts(".notice")[0].ends_with("trace again with --line k.cl:6."));
    page.assert_quiet();
    drop(page);

    let (_, mut page) = open(&sandbox, "--global 1 -D SHIFT=0 --against=-DSHIFT=1");
    assert_eq!(page.texts(".now .wrong"), ["out[0] = 99999", "out[0] = 100000"]);
    page.press(&["Home"]);
    assert!(page.texts(".notice")[0].contains(&format!("lacks {missing} earlier events")));
    page.assert_quiet();
}

#[test]
fn lines_values_and_variables_lead_where_a_new_user_expects() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = copy_of("page/same-name.cl");
    let (_, mut page) = open(&sandbox, "--global 1");
    for (amount, total) in [(1, 1), (2, 3), (3, 6)] {
        page.click("[data-line='2']");
        assert_eq!(now(&mut page), format!("k.cl:2  total = {total}"));
        assert!(page.texts("[data-line='2'] .values")[0].contains(&format!("amount = {amount}")));
    }
    assert_eq!(page.texts("[data-line='7'] .values"), ["i = 3, i <= 3 is true, calls add_to"]);
    page.press(&["o"]);
    assert_eq!(page.texts("[data-line='7'] .values"), ["i = 4"]);

    // In the function, the kernel's variable is listed as memory.
    for (list, expected) in [(".variables-list", "k.cl:2  total = 6"), (".memory", "k.cl:2  total = 3")] {
        page.click(&format!("{list} [data-name=total]"));
        assert_eq!(now(&mut page), expected);
    }
    page.click("[data-line='2'] .load");
    assert_eq!(now(&mut page), "k.cl:2  total = 1");
    page.click("[data-line='6'] .values span");
    assert_eq!(now(&mut page), "k.cl:6  total = 0");

    // Copying a line moves nothing, and the place outlasts a reload and comes back.
    page.drag("[data-line='8']");
    assert!(page.eval("`${getSelection()}`").as_str().unwrap().contains("get_global"));
    assert_eq!(now(&mut page), "k.cl:6  total = 0");
    page.reload();
    assert_eq!(now(&mut page), "k.cl:6  total = 0");
    page.back();
    assert_eq!(now(&mut page), "k.cl:2  total = 1");

    page.press(&["Home", "ArrowDown", "ArrowDown", "ArrowDown", "Enter"]);
    assert_eq!(now(&mut page), "k.cl:8  out[0] = 6");
    page.press(&["m"]);
    assert_eq!(page.texts(".memory :focus"), ["out[0] = 6"]);

    for (width, height) in [(390, 720), (844, 340)] {
        page.resize(width, height);
        page.press(&["Home", "ArrowRight"]);
        for _ in 0..4 {
            for part in ["#controls [data-key=ArrowRight]", "#controls [data-key=End]", "[aria-current]", ".changed"] {
                assert!(page.sees_whole(part), "{part} at {width}: {}", now(&mut page));
            }
            page.press(&["ArrowRight"]);
            while page.texts(".changed").is_empty() {
                page.press(&["ArrowRight"]);
            }
        }
        assert!(page.eval("document.querySelector('.listing').clientHeight").as_u64().unwrap() >= 130);
        assert_eq!(
            page.eval("[scrollY, document.documentElement.scrollHeight - innerHeight]"),
            serde_json::json!([0, 0])
        );
    }
    page.assert_quiet();
}

#[test]
fn a_differing_value_is_in_view_and_marked_on_both_sides() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = copy_of("kernels/butterfly.cl");
    let (text, mut page) = open(
        &sandbox,
        "--against=-cl-opt-disable --local 64 --arg in[128]=iota --arg weight=iota --arg out[128]=fill:0",
    );
    text.exits(1);
    page.resize(1280, 720);
    page.press(&["d"]);
    for side in [".side:first-child", ".side:last-child"] {
        assert!(
            page.sees_whole(&format!("{side} .listing .wrong")) && page.sees_whole(&format!("{side} .state .wrong")),
            "{side}"
        );
    }
    page.assert_quiet();
}

#[test]
fn a_fault_of_the_second_side_many_stores_an_atomic_and_the_notes_are_on_the_page() {
    need!(On::Intel, "clang-16", "chromium");
    let sandbox = kernel(
        "kernel void k(global int *out, global const int *in)
{
    for (int i = 0; i < 60; i++)
        out[i] = i;
    atomic_inc(out + 59);
    int unused = in[PLACE];
    printf(\"printed %d\\n\", in[0]);
}
",
    );
    let (text, mut page) =
        open(&sandbox, "--global 1 --arg out[60]=fill:0 --arg in[1]=0 -D PLACE=0 --against=-DPLACE=1");
    let summary = page.texts("#summary").concat();
    let notes = Vec::from_iter(text.stderr.lines().filter(|line| line.starts_with("note: ")));
    assert!(
        !notes.is_empty() && notes.iter().all(|note| summary.contains(note)) && summary.contains("printed 0"),
        "{summary}"
    );
    page.click("header [popovertarget]");
    assert!(page.sees("#summary"));
    page.eval("document.querySelector('#summary').hidePopover()");

    page.press(&["Home", "f"]);
    let fault = now(&mut page);
    assert!(fault.contains("out-of-bounds") && page.texts(".leading h2") == ["intel-cpu with -DPLACE=1"], "{fault}");
    page.press(&["Home", "s"]);
    page.click("#messages li:nth-of-type(2) button");
    assert_eq!(now(&mut page), fault);

    let memory = page.texts(".leading .memory button");
    assert_eq!([&memory[0], &memory[50]], ["out[59] = 59 (changed since)", "These are the last 50. Show earlier ones"]);
    page.click(".leading .more");
    assert_eq!(page.texts(".leading .memory button").len(), 60);
    page.press(&["s", "End"]);
    page.click(".leading [data-line='7'] .load");
    assert!(page.texts(".leading .notice")[0].ends_with("trace again with --wrote 'in[0]'."));
    page.assert_quiet();
}
