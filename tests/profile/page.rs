//! `profile --html`, in a real browser.

use serde_json::json;

use super::{PATTERNS, list, profiled, sandbox};
use crate::report::browser::Browser;
use crate::support::On;

#[test]
fn the_heat_map_has_the_figures_of_the_json() {
    need!(On::Intel, "clang-16", "chromium");
    let (sandbox, markup) = (sandbox(), "// </script><img src=x onerror=alert(1)>");
    sandbox.write("patterns.cl", sandbox.read("patterns.cl") + markup);
    let profile = profiled(&sandbox, On::Intel, &format!("{PATTERNS} --html p.html"));
    let mut page = Browser::open(&sandbox, &sandbox.path("p.html"), "");
    assert_eq!(page.texts("td:last-child"), Vec::from_iter(sandbox.read("patterns.cl").lines()));
    assert_eq!(
        json!(page.texts("#messages a")),
        json!(Vec::from_iter(list(&profile["hot_spots"]).iter().map(|it| &it["message"])))
    );
    assert_eq!(page.texts("#line-0-6 td")[..4], ["64", "100%", "64", ""]);
    assert_eq!(page.texts(".never td:not(:empty)")[..2], ["never", "13"]);

    let hot = "tr:has(td:last-child.hot) a";
    assert_eq!(page.texts(hot), ["6", "7", "11"]);
    page.click("th [data-column='3']");
    assert_eq!(page.texts(hot), ["7"]);
    page.resize(390, 300);
    page.click("#messages li:last-of-type a");
    assert!(page.sees(":target td:last-child") && page.texts(":target a") == ["11"]);
    assert_eq!(page.eval("document.documentElement.scrollWidth"), 390);
    page.assert_quiet();
}
