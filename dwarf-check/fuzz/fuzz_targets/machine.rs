//! A code object as a listing. A model of a disassembler makes each word an instruction that refers to an address.
#![no_main]

use std::rc::Rc;

use dwarf_check::inspect::CodeMap;
use dwarf_check_fuzz::listings::{AnyProgram, analyse};
use kernel_listing::{Code, Instruction, Language, Listing, Part};

const STARTS: [&str; 8] = [
    "s_branch",
    "s_cbranch_scc1",
    "s_getpc_b64 s[4:5],",
    "s_add_u32 s4, s4,",
    "s_swappc_b64 s[30:31], s[4:5],",
    "v_mov_b32 v1,",
    "jne",
    "callq",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(map) = CodeMap::parse(data) else { return };
    let instruction = |word: &[u8]| {
        let text = format!("{} {}", STARTS[usize::from(word[0]) % STARTS.len()], word[word.len() - 1].cast_signed());
        Instruction { size: word.len(), text: Some(text) }
    };
    let disassemble = Box::new(move |_, bytes: &[u8]| Some(bytes.chunks(4).map(instruction).collect()));
    let part = Part::machine(Rc::new(Code::new("input".into(), None, map)), Some(disassemble));
    analyse(&Listing::new(Language::Machine, vec![part], &AnyProgram));
});
