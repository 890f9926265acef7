//! Every released command, flag and enumerated value is still accepted.

use crate::support::{On, Sandbox};

const SOURCE: &str = "-I=a -I=b -D=A -D=B=1 --options -w --options=-w";
const CAPTURE: &str = "--keep-opt {-o,--output}=out --timeout=9";
const LAUNCH: &str = "{-k,--kernel}=k --global=8,8,8 --local=2 --arg=a[4]=iota --arg=b={64,fill:1.5,@b.npy,local:64} --arg=c=1,2 \
     --source=a.cl --source=a.h";
const PROGRAMS: &str = "--source-dir=a --source-dir=b --only=a* --only=b --record=a --record=b:2 --record=c:2-4";
const TOLERANCE: &str = "--ulps=0 --rtol=1e-3 --atol=0.5 --expect=a=@a.npy --expect=b=@b.csv";
const SELECTION: &str = "--program=p {-d,--device}=d";
const FORMAT: &str = "--format={text,json}";

/// Each command with all that it takes. Braces hold alternatives, and what may be repeated stands twice.
const COMMANDS: &[&[&str]] = &[
    &["prepare a.cl b.cl {-d,--device}=a -d=b {-j,--jobs}=2", FORMAT, SOURCE, CAPTURE],
    &["prepare --config=a.toml --release --force {--passes,--passes=a}"],
    &["run", PROGRAMS, CAPTURE],
    &["run --find={nan,bounds,error,crash,hang} --find=nan,hang --launches --replace=a=b --replace=c=d"],
    &["run {--debuggable,--release,--variables-only}"],
    &["launches dir {-k,--kernel}=k", FORMAT],
    &[
        "trace a.cl --launch=k:2 {-d,--device}=a -d=b --work-item=1,2,3 --wrote=a[1] --nan --line=a.cl:1",
        "--against=-w --max-steps=9 --html=a.html --emit=b.cl",
        "--ignore={out-of-bounds,division-by-zero,integer-overflow,not-finite,step-limit,result-changed}",
        FORMAT,
        TOLERANCE,
        LAUNCH,
        SOURCE,
        CAPTURE,
    ],
    &[
        "check a b - --format={text,json,sarif,junit,github} {-v,--verbose} --source-map=a=b --source-map=c=d",
        "--max-unpacked=9 --require={lines,variables,source} --require=lines --require-target=a --require-target=b",
        "--min-coverage=90 --ignore=no-variables --ignore=one-line {-k,--kernel}=a -k=b",
        "--exclude-kernel=a --exclude-kernel=b --target=a --target=b --host",
        "--config=a.toml --exclude=a --exclude=b --max=vgprs=9 --max=lds=9 --min=occupancy=4",
        "{--baseline=a.json,--no-baseline} --max-growth=code_size=10",
        SELECTION,
    ],
    &[
        "debug a.cl {-b,--break}=a.cl:1 -b=k --work-item=1,2,3 --no-marker --ex=a --ex=b --batch --tui",
        "--debugger=gdb --debugger-arg -q --debugger-arg=-n --in-editor",
        "{--listen=1234,--listen=localhost:1234,--connect=localhost:1234,--vscode}",
        SELECTION,
        LAUNCH,
        PROGRAMS,
        SOURCE,
        CAPTURE,
    ],
    &["debug {--launch=k:2,--pid=1,--core=core,--variables-only}"],
    &["replay a.cl {-d,--device}=a -d=b --sanitize --save=out", FORMAT, TOLERANCE, LAUNCH, SOURCE, CAPTURE],
    &[
        "stages dir --sort={vgprs,sgprs,agprs,vgpr_spills,sgpr_spills,lds,scratch,code_size,occupancy}",
        SELECTION,
        FORMAT,
    ],
    &["show {registers,cfg,passes} dir --stage={asm,binary} --pass={7,sroa} --format={text,json,dot}"],
    &[
        "show {source,preprocessed,ir-frontend,ir,asm,object,binary} dir {-k,--kernel}=k --line=a.cl:1",
        "--address={0x1a40,6720} --address=k+0x6c {-a,--all} --no-pager",
        SELECTION,
        FORMAT,
    ],
    &[
        "diff a b {-k,--kernel}=k --stage={asm,ir,ir-frontend,preprocessed,source} {-a,--all} --brief --no-pager",
        SELECTION,
        SELECTION,
        FORMAT,
    ],
    &["report dir {-o,--output}=-", SELECTION],
    &["devices --all", FORMAT],
    &["doctor --timeout=9", FORMAT],
    &["env {-d,--device}=d --keep-opt", FORMAT],
    &["explain no-dwarf", FORMAT],
    &["completions {bash,elvish,fish,powershell,zsh} --man-pages=dir"],
];

/// The words that `a{b,c}` stands for.
fn alternatives(word: &str) -> Vec<String> {
    let Some((before, rest)) = word.split_once('{') else { return vec![word.to_owned()] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices.split(',').map(|choice| format!("{before}{choice}{after}")).collect()
}

// Arguments are parsed in order, so a `--help` at the end is reached only if all before it was accepted. Flags that
// exclude each other are found out later, and nothing is run.
#[test]
fn every_released_flag_is_accepted() {
    let sandbox = Sandbox::with(&[]);
    let mut refused = std::collections::BTreeSet::new();
    for parts in COMMANDS {
        let words: Vec<_> = parts.join(" ").split(' ').map(alternatives).collect();
        for turn in 0..words.iter().map(Vec::len).max().unwrap() {
            let line: Vec<_> = words.iter().map(|choices| choices[turn % choices.len()].as_str()).collect();
            let help = ["--help", "-h"][turn % 2];
            let finished = sandbox.run(On::Nothing, &format!("{} {help}", line.join(" ")));
            if finished.code != 0 || !finished.stdout.contains("Usage: ocldbg ") {
                refused.insert(format!("{}: {}", line[0], finished.stderr.lines().next().unwrap_or("no help")));
            }
        }
    }
    assert!(refused.is_empty(), "the release is broken: {refused:#?}");
    for line in ["-V", "--version", "-h", "--help", "help", "help check"] {
        sandbox.run(On::Nothing, line).success().prints("ocldbg");
    }
}

#[test]
fn help_does_not_excuse_what_comes_before_it() {
    let sandbox = Sandbox::with(&[]);
    let commands = COMMANDS.iter().map(|parts| format!("{} --no-such-flag", parts[0].split(' ').next().unwrap()));
    let others = ["no-such-command", "stages --format=xml", "show no-such-stage", "stages a b", "stages -d=a -d=b"];
    for line in commands.chain(others.map(String::from)) {
        sandbox.run(On::Nothing, &format!("{line} --help")).exits(2);
    }
}
