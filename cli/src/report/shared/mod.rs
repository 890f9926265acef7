//! What all pages are made of: one shell, one base style sheet, and the scripts that put text on a page.

use anyhow::Result;
use serde::Serialize;

/// What a page adds to that.
pub struct Page {
    pub body: &'static str,
    pub style: &'static str,
    pub scripts: &'static [&'static str],
}

impl Page {
    /// The whole file. `data` is made of [`json_element`]s.
    pub fn with(&self, data: &str) -> String {
        let scripts = [&[include_str!("base.js"), include_str!("syntax.js")], self.scripts].concat();
        // The data goes in last, so nothing in it is taken for a placeholder.
        include_str!("shell.html")
            .replace("/*STYLE*/", &[include_str!("base.css"), self.style].join("\n"))
            .replace("/*SCRIPT*/", &scripts.join("\n"))
            .replace("<!--BODY-->", self.body)
            .replace("<!--DATA-->", data)
    }
}

/// Only `<` can end a script element or change how it is read, and in JSON it occurs only inside strings.
pub fn json_element(id: &str, value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    Ok(format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n"))
}
