//! An integer division that would trap on a CPU. One by zero gives 0. The lowest number over -1 is an overflow, and wraps.

use serde::Serialize;

use super::integer_overflow;
use crate::finding::{Code, Facts};
use crate::probe::{Check, Context, Lanewise, Operation, Operator, Probe, STATE, Source, Value, When};

pub static CODE: Code = Code::error(
    "division-by-zero",
    "An integer is divided by zero",
    "The result of / and % is then unspecified, so each device gives its own, and some CPU runtimes crash.",
    "test the divisor first, or find out why the argument or the element that it comes from is zero",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::Always, probe: || Box::new(Division) };

const FUNCTIONS: &str = r"
#define __OCLDBG_DIVISION(name, T, operator, overflows, wrapped) \
  __OCLDBG_HOT T __ocldbg_##name##_##T(__OCLDBG_STATE state, uint by_zero, uint overflow, T a, T b) { \
    if (!__OCLDBG_RARELY((b == 0) | (overflows))) return a operator b; \
    __ocldbg_report(state, b == 0 ? by_zero : overflow, __OCLDBG_FAULT, a, b, 0, 0); \
    return b == 0 ? 0 : wrapped; \
  }
#define __OCLDBG_DIVISIONS(T, U) \
  __OCLDBG_DIVISION(div, T, /, (b == -1) & ((U)a == (U)1 << (8 * sizeof(T) - 1)), a) \
  __OCLDBG_DIVISION(rem, T, %, (b == -1) & ((U)a == (U)1 << (8 * sizeof(T) - 1)), 0) \
  __OCLDBG_DIVISION(div, U, /, 0, 0) \
  __OCLDBG_DIVISION(rem, U, %, 0, 0)
__OCLDBG_DIVISIONS(char, uchar)
__OCLDBG_DIVISIONS(short, ushort)
__OCLDBG_DIVISIONS(int, uint)
__OCLDBG_DIVISIONS(long, ulong)";

struct Division;

impl Probe for Division {
    fn source(&self) -> Source {
        Source { functions: FUNCTIONS, ..Source::default() }
    }

    fn replace(&mut self, cx: &mut Context<'_>, operation: &Operation<'_>) -> Option<Lanewise> {
        let Operator::Symbol(symbol @ ("/" | "%"), None | Some(0 | -1)) = operation.operator else { return None };
        let (text, number) = (cx.quote(&operation.span), operation.result);
        let by_zero = cx.fault_site(operation.span.start, &CODE, move |words, _| {
            let [a, b, ..] = words?;
            Some(ByZero { text: text.clone(), operands: [a, b].map(|word| Value::scalar(number, word)) })
        });
        let (overflow, name) =
            (integer_overflow::site(cx, operation, symbol), if symbol == "/" { "div" } else { "rem" });
        Some(Box::new(move |a, b| {
            format!("__ocldbg_{name}_{}({STATE}, {by_zero}, {overflow}, {a}, {b})", number.scalar)
        }))
    }
}

#[derive(Debug, Serialize)]
struct ByZero {
    #[serde(skip)]
    text: String,
    operands: [Value; 2],
}

impl Facts for ByZero {
    fn message(&self) -> String {
        format!("{} divides {} by zero", self.text, self.operands[0])
    }
}
