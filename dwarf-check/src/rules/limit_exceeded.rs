use super::{Rule, raised_elsewhere};

pub static RULE: Rule = Rule {
    code: "limit-exceeded",
    summary: "The input asks for more time or memory than its size justifies",
    cause: "Containers may be nested 8 deep. The compressed parts of a file may unpack to 64 MiB plus 256 times the \
        file's size, and any one part to 4 GiB. Names and DWARF may not refer to the same bytes vastly more \
        often than a compiler's output does. Past a limit, the part is refused unread.",
    cure: "if the file is to be trusted, raise the size limit with --max-unpacked, or extract its code objects and \
        check those",
    ignorable: false,
    check: raised_elsewhere,
};
