// scripts/test runs it, with the packages that scripts/setup installs.
const { configs } = require("@eslint/js");
const globals = require("globals");

const report = (names) => names.map((name) => `cli/src/report/${name}.js`);

module.exports = [
  { ignores: ["**/target/", "fixtures/"] },
  // These are older than the check.
  { ignores: report(["main", "overview", "pane", "rows", "table", "shared/base", "shared/syntax"]) },
  configs.recommended,
  // A page's scripts share one scope. Each names what it takes and gives, in `global` and `exported` comments.
  { files: ["cli/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
];
