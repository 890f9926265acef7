//! Which registers an AMD instruction reads and writes, from its text.

use std::ops::Range;

use super::set::{Class, Registers};
use crate::text::is_word;

/// One instruction, or one half of a dual one.
pub(crate) struct Instruction<'t> {
    pub mnemonic: &'t str,
    /// The modifiers are part of the last.
    pub operands: Vec<&'t str>,
}

/// What an instruction does with its operands.
#[derive(Clone, Copy, PartialEq)]
struct Roles {
    /// How many of the first it writes. It reads the others.
    written: usize,
    /// Whether it reads those too, or leaves a part of them as it was.
    keeps: bool,
}

const READS: Roles = Roles { written: 0, keeps: false };
const WRITES: Roles = Roles { written: 1, keeps: false };
const UPDATES: Roles = Roles { written: 1, keeps: true };
/// The second result is a carry.
const CARRIES: Roles = Roles { written: 2, keeps: false };

// An operation is known by the first word of its mnemonic after the unit's.
const SCALAR_READS: &str = "cmp cmpk bitcmp0 bitcmp1 setpc setreg waitcnt store sleep barrier prefetch";
const SCALAR_UPDATES: &str = "addk mulk cmov cmovk bitset0 bitset1 fmac";
const SCALAR_WRITES: &str = "abs absdiff add addc and andn1 andn2 ashr bcnt0 bcnt1 bfe bfm bitreplicate brev ceil cls clz \
    cselect ctz cvt ff0 ff1 flbit floor fmaak fmamk get getpc getreg load lshl lshl1 lshl2 lshl3 lshl4 lshr max maximum \
    memrealtime memtime min minimum mov movk mul nand nor not or orn1 orn2 pack quadmask rndne sendmsg sext sub subb swap \
    swappc trunc wqm xnor xor";
const VECTOR_UPDATES: &str = "mac fmac dot2c dot4c dot8c dot2acc writelane permlane16 permlanex16 smfmac swmmac";
const VECTOR_WRITES: &str = "accvgpr add add3 alignbit alignbyte and ashr ashrrev bcnt bfe bfi bfm bfrev bitop3 ceil cls \
    clz cndmask cos ctz cubeid cubema cubesc cubetc cvt div dot2 dot4 dot8 exp ffbh ffbl floor fma fmaak fmamk fract frexp \
    ldexp lerp log lshl lshlrev lshr lshrrev mad madak madmk max max3 maximum maximum3 maximumminimum maxmin mbcnt med3 \
    mfma min min3 minimum minimum3 minimummaximum minmax mov mqsad msad mul mullit not or or3 pack perm permlane64 qsad rcp \
    readfirstlane readlane rndne rsq s sad sat sin sqrt sub subrev trig trunc wmma xad xnor xor xor3";
const LOCAL_READS: &str = "write write2 write2st64 store add sub rsub inc dec min max and or xor mskor cmpst cmpstore";
const LOCAL_WRITES: &str = "read read2 read2st64 load swizzle permute bpermute append consume";

fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// An instruction's text without its comment.
pub(crate) fn code(text: &str) -> &str {
    text.split(';').next().unwrap_or_default().trim_ascii()
}

/// The halves of a dual instruction, or else the whole.
pub(crate) fn parse(text: &str) -> impl Iterator<Item = Instruction<'_>> {
    code(text).split(" :: ").map(|text| {
        let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
        let mut depth = 0;
        let operands = rest.split(|c| {
            depth += i32::from(matches!(c, '[' | '(')) - i32::from(matches!(c, ']' | ')'));
            c == ',' && depth == 0
        });
        Instruction { mnemonic, operands: operands.map(str::trim_ascii).collect() }
    })
}

/// The general registers in `text`, each with its place there: `v3`, `s[4:7]`, `v1.h`.
pub(crate) fn named(text: &str) -> impl Iterator<Item = (Range<usize>, Registers)> {
    text.match_indices(['v', 'a', 's']).filter_map(|(at, letter)| {
        let rest = Some(&text[at + 1..]).filter(|_| !text[..at].ends_with(|c| is_word(c) || c == '<'))?;
        let (first, last, length) = match rest.strip_prefix('[') {
            Some(rest) => {
                let inside = &rest[..rest.bytes().take(10).position(|byte| byte == b']')?];
                let (first, last) = inside.split_once(':').unwrap_or((inside, inside));
                (first, last, inside.len() + 2)
            }
            None => {
                let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
                let after = after.strip_prefix(".l").or(after.strip_prefix(".h")).unwrap_or(after);
                (!after.starts_with(|c| is_word(c) || c == '@')).then_some((digits, digits, digits.len()))?
            }
        };
        let class = Class::ALL.into_iter().find(|class| letter.starts_with(class.letter()))?;
        let [first, last] = [first, last].map(|number| number.parse::<u16>().ok().map(usize::from));
        Some((at..at + 1 + length, Registers::of(class, first?..last? + 1)))
    })
}

pub(crate) fn registers(operands: &[&str]) -> Registers {
    operands.iter().flat_map(|text| named(text)).fold(Registers::default(), |all, (_, next)| all | next)
}

impl Instruction<'_> {
    fn has(&self, word: &str) -> bool {
        self.mnemonic.split('_').any(|own| own == word)
    }

    fn has_modifier(&self, start: &str) -> bool {
        self.operands.last().is_some_and(|last| last.split(' ').any(|modifier| modifier.starts_with(start)))
    }

    /// The operands that it reads, and those that it writes. `None` if we do not know the instruction.
    pub fn effect(&self) -> Option<(&[&str], &[&str])> {
        let Roles { written, keeps } = self.roles()?;
        let written = written.min(self.operands.len());
        Some((&self.operands[if keeps { 0 } else { written }..], &self.operands[..written]))
    }

    fn roles(&self) -> Option<Roles> {
        let mut words = self.mnemonic.split('_').filter(|word| !matches!(*word, "pk" | "dual"));
        let (unit, operation) = (words.next()?, words.next()?);
        Some(match (unit, operation) {
            // These make the instructions after them use other registers than they name.
            ("s", "set") if self.has("gpr") || self.has("vgpr") => return None,
            _ if self.operands.iter().all(|operand| named(operand).next().is_none()) => READS,
            ("s", "set") if self.has("pc") => READS,
            ("s", "buffer") if self.has("load") => WRITES,
            ("s", _) if is_among(operation, SCALAR_READS) => READS,
            ("s", _) if is_among(operation, SCALAR_UPDATES) => UPDATES,
            ("s", _) if is_among(operation, SCALAR_WRITES) => WRITES,
            ("v", _) => self.vector(operation)?,
            ("ds", _) if is_among(operation, LOCAL_WRITES) || self.has("rtn") => self.load(),
            ("ds", _) if is_among(operation, LOCAL_READS) => READS,
            ("global" | "flat" | "scratch" | "buffer" | "tbuffer" | "image", _) => self.memory(unit, operation)?,
            _ => return None,
        })
    }

    fn vector(&self, operation: &str) -> Option<Roles> {
        let operands = self.operands.len();
        let roles = match operation {
            _ if self.has("swap") => Roles { written: 2, keeps: true },
            "cmp" | "cmpx" => return Some(if operands > 2 { WRITES } else { READS }),
            "addc" | "subb" | "subbrev" => CARRIES,
            "add" | "sub" | "subrev" if operands > 3 && !["lshl", "min", "max"].iter().any(|it| self.has(it)) => {
                CARRIES
            }
            "mad" if (self.has("u64") || self.has("i64")) && operands > 4 => CARRIES,
            "div" if self.has("scale") => CARRIES,
            _ if is_among(operation, VECTOR_UPDATES) => UPDATES,
            _ if is_among(operation, VECTOR_WRITES) => WRITES,
            _ => return None,
        };
        let fills_all_lanes = ["bound_ctrl", "row_mask:0xf", "bank_mask:0xf"].iter().all(|it| self.has_modifier(it));
        let is_to_byte = operation == "cvt" && (self.mnemonic.contains("fp8_f") || self.mnemonic.contains("bf8_f"));
        let is_partial = ["mixlo", "mixhi", "pkaccum"].iter().any(|word| self.has(word))
            || is_to_byte
            || self.has("dpp") && !fills_all_lanes
            || self.has_modifier("dst_unused:UNUSED_PRESERVE")
            || self.operands[0].ends_with(".l")
            || self.operands[0].ends_with(".h");
        Some(Roles { keeps: roles.keeps || is_partial, ..roles })
    }

    fn load(&self) -> Roles {
        if self.has("d16") { UPDATES } else { WRITES }
    }

    fn memory(&self, unit: &str, operation: &str) -> Option<Roles> {
        let returns =
            ["glc", "sc0", "th:TH_ATOMIC_RETURN", "th:TH_ATOMIC_NT_RETURN"].iter().any(|it| self.has_modifier(it));
        Some(match operation {
            "load" if self.has("lds") || self.has_modifier("lds") => READS,
            "load" | "sample" | "gather4" | "gather4h" | "get" | "msaa" => self.load(),
            "atomic" if returns && matches!(unit, "buffer" | "image") => UPDATES,
            "atomic" if returns => WRITES,
            "atomic" | "store" | "prefetch" => READS,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_instructions_read_and_write() {
        for (text, expected) in [
            ("v_fma_f32 v1, -v2, |s3|, 1.0", "v2 s3 -> v1"),
            ("v_fmac_f32_e32 v1, v2, v3", "v[1:3] -> v1"),
            ("v_add_co_u32 v0, s0, s4, v2", "v2 s4 -> v0 s0"),
            ("v_add_u32_e32 v0, vcc, s4, v2", "v2 s4 -> v0"),
            ("v_add_lshl_u32 v0, s4, v2, 2", "v2 s4 -> v0"),
            ("v_mad_u64_u32 v[0:1], s[2:3], v4, v5, 0", "v[4:5] -> v[0:1] s[2:3]"),
            ("v_cmpx_lt_i32_e64 s1, v2", "v2 s1 -> "),
            ("v_cmp_lt_i32_e64 s0, s1, v2", "v2 s1 -> s0"),
            ("v_mov_b32_dpp v1, v2 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf", "v[1:2] -> v1"),
            ("v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]", "v[0:1] a[0:3] -> a[0:3]"),
            ("image_sample v[0:3], [v4, v9], s[0:7], s[8:11] dmask:0xf", "v4 v9 s[0:11] -> v[0:3]"),
            ("global_atomic_add v0, v[2:3], v1, off glc", "v[1:3] -> v0"),
            ("global_atomic_add v[2:3], v1, off", "v[1:3] -> "),
            ("ds_write_b32 v0, v1 offset:4 ; v9", "v[0:1] -> "),
            ("s_add_u32 s4, s4, v1@rel32@lo+4", "s4 -> s4"),
            ("v_movrels_b32_e32 v0, v1", "unknown"),
            ("v_novel_f32 v0, v1", "unknown"),
        ] {
            let names = |operands: &[&str]| registers(operands).names().join(" ");
            let instruction = parse(text).next().unwrap();
            let found = instruction.effect().map(|(read, written)| format!("{} -> {}", names(read), names(written)));
            assert_eq!(found.as_deref().unwrap_or("unknown"), expected, "{text}");
        }
    }
}
