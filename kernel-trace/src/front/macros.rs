//! The macros of the device's own compiler. Without them, our preprocessor would make another program of the text.
//!
//! The device is asked with a program that fails to compile, and whose one error holds the answers. That needs no
//! hardware, and costs only the device's preprocessor.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use kernel_listing::c::{self, TokenKind};

/// What decides how clang is to parse, and names that a program may paste together.
const ALWAYS: &str = "__OPENCL_C_VERSION__ __OPENCL_VERSION__ __OPENCL_CPP_VERSION__ CL_VERSION_1_0 CL_VERSION_1_1 \
    CL_VERSION_1_2 CL_VERSION_2_0 CL_VERSION_3_0 __SIZEOF_SIZE_T__ __AMDGCN__ __NVPTX__ cl_khr_fp16 cl_khr_fp64 \
    __opencl_c_generic_address_space __opencl_c_pipes __opencl_c_device_enqueue";

/// Macros whose value depends on where they stand, and the preprocessor's own words.
const RESERVED: &str = "defined _Pragma __pragma __VA_ARGS__ __VA_OPT__ __FILE__ __FILE_NAME__ __BASE_FILE__ __LINE__ \
    __COUNTER__ __INCLUDE_LEVEL__ __DATE__ __TIME__ __TIMESTAMP__ __MODULE__ __building_module __identifier \
    __FLT_EVAL_METHOD__";

/// The preprocessor's questions about its compiler.
const TESTS: [&str; 4] = ["__has_builtin", "__has_attribute", "__has_extension", "__has_feature"];

/// The standard header's macros that take arguments. Expanded beforehand, they leave every token of the program a place
/// of its own in the text that is parsed.
const FUNCTIONS: &str = "\
#define ATOMIC_VAR_INIT(x) (x)
#define __kernel_exec(X, T) __kernel __attribute__((work_group_size_hint(X, 1, 1))) __attribute__((vec_type_hint(T)))
#define kernel_exec(X, T) __kernel_exec(X, T)
";

const START: &str = "ocldbg-macros:";
const SEPARATOR: &str = " @@ ";
const END: &str = "ocldbg-end";

#[derive(Default)]
pub(super) struct DeviceMacros {
    /// Every name that the program uses. A test such as `__has_builtin(x)` is a name too.
    names: BTreeSet<String>,
    /// The expansions of those that are macros, and the tests that hold.
    defined: BTreeMap<String, String>,
}

impl DeviceMacros {
    /// Takes note of the names in `text`. Gives whether any was new.
    pub fn note(&mut self, text: &[u8]) -> bool {
        let before = self.names.len();
        self.names.extend(ALWAYS.split(' ').map(String::from));
        let mut test = None;
        for name in c::identifiers(text).map(|token| token.name()).filter(|name| name.is_ascii()) {
            self.names.extend(test.map(|test| format!("{test}({name})")));
            test = TESTS.into_iter().find(|test| *test == name);
            let is_reserved = name.starts_with("__has_") || name.starts_with("__is_");
            if !is_reserved && !self.names.contains(&name) && !RESERVED.split(' ').any(|word| word == name) {
                self.names.insert(name);
            }
        }
        self.names.len() > before
    }

    /// The program to build on the device.
    pub fn question(&self) -> String {
        let mut text = String::from("#define __OCLDBG_S(x) #x\n#define __OCLDBG_X(x) __OCLDBG_S(x)\n");
        // The start is split, so that the log has it whole only in the message.
        let mut all = format!("\"{}\" \"{}\"", &START[..3], &START[3..]);
        for (index, name) in self.names.iter().enumerate() {
            let (directive, value) =
                if name.ends_with(')') { ("if", "\"(1)\"".into()) } else { ("ifdef", format!("__OCLDBG_X(({name}))")) };
            _ = writeln!(text, "#{directive} {name}\n#define __OCLDBG_{index} \"{name}=\" {value} \"{SEPARATOR}\"");
            _ = writeln!(text, "#else\n#define __OCLDBG_{index}\n#endif");
            _ = write!(all, " \\\n__OCLDBG_{index}");
        }
        text + &format!("#pragma GCC error {all} \"{END}\"\n")
    }

    /// Reads the log of that build. Gives whether it holds the whole answer.
    pub fn learn(&mut self, log: &str) -> bool {
        let answer = log.split_once(START).and_then(|(_, rest)| rest.lines().next()?.split_once(END));
        let entries = answer.iter().flat_map(|(list, _)| list.split(SEPARATOR));
        let macros = entries.filter_map(|entry| entry.strip_suffix(')')?.split_once("=("));
        self.defined = macros.map(|(name, value)| (name.into(), value.into())).collect();
        answer.is_some()
    }

    pub fn has(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.defined.get(name)?.parse().ok()
    }

    /// The lines that give our preprocessor these macros and no others.
    pub fn header(&self) -> String {
        let mut text = String::new();
        for test in TESTS {
            _ = writeln!(text, "#undef {test}\n#define {test}(x) __OCLDBG{test}_##x");
        }
        for name in &self.names {
            _ = match (name.strip_suffix(')'), self.defined.get(name)) {
                (Some(test), held) => {
                    writeln!(text, "#define __OCLDBG{} {}", test.replace('(', "_"), u8::from(held.is_some()))
                }
                (None, None) => writeln!(text, "#undef {name}"),
                (None, Some(value)) => {
                    // A macro that leads to other names is left for the device to expand, as only it knows them.
                    let has_names = c::tokens(value.as_bytes()).any(|token| token.kind == TokenKind::Identifier);
                    writeln!(text, "#undef {name}\n#define {name} {}", if has_names { name } else { value })
                }
            };
        }
        let scalars = "char uchar short ushort int uint long ulong half float double".split(' ');
        let vectors = scalars.flat_map(|scalar| ["", "2", "3", "4", "8", "16"].map(|lanes| format!("{scalar}{lanes}")));
        for name in vectors.chain(["size_t", "ptrdiff_t", "intptr_t", "uintptr_t"].map(String::from)) {
            _ = writeln!(text, "#undef as_{name}\n#define as_{name}(x) __builtin_astype((x), {name})");
        }
        text + FUNCTIONS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_are_expanded_here() {
        let mut macros = DeviceMacros::default();
        assert!(macros.note(b"#if __has_builtin(b) && PI\nsqrt(x) __LINE__") && !macros.note(b"x"));
        assert!(!macros.question().contains(START) && !macros.question().contains("__LINE__"));
        assert!(
            macros
                .learn("a.cl:9: error: ocldbg-macros:PI=((3, 4)) @@ __has_builtin(b)=(1) @@ sqrt=(_cl) @@ ocldbg-end")
        );
        for line in ["#define PI (3, 4)", "#define sqrt sqrt", "#define __OCLDBG__has_builtin_b 1", "#undef x"] {
            assert!(macros.header().lines().any(|other| other == line), "{line}");
        }
        assert!(!macros.learn("error: ocldbg-macros:PI=(3) @@ sq"), "a log that was cut short is no answer");
    }
}
