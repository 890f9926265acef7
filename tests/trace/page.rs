//! `trace --html`, in a real browser.

use crate::report::browser::Browser;
use crate::support::{On, Sandbox};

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
