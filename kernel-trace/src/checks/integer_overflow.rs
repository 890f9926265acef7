//! A signed sum, difference or product that does not fit its type. The result wraps.

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{Check, Context, Lanewise, Operation, Operator, Probe, STATE, Source, Value, When};

pub static CODE: Code = Code::error(
    "integer-overflow",
    "The result of signed arithmetic does not fit its type",
    "OpenCL C leaves the result undefined, and an optimiser may assume that it never happens. A product of ids and \
     sizes in an int is the usual case, once the data has grown.",
    "compute in long or size_t, or in an unsigned type if the result is meant to wrap",
);

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(Wrapping) };

const FUNCTIONS: &str = r"
#define __OCLDBG_WRAPPING(name, T, result, overflows) \
  __OCLDBG_HOT T __ocldbg_##name##_##T(__OCLDBG_STATE state, uint site, T a, T b) { \
    T r = (T)(result); \
    if (__OCLDBG_RARELY(overflows)) __ocldbg_report(state, site, __OCLDBG_FAULT, a, b, 0, 0); \
    return r; \
  }
#define __OCLDBG_SIGNED(T, U, product_overflows) \
  __OCLDBG_WRAPPING(add, T, (U)a + (U)b, ((a ^ r) & (b ^ r)) < 0) \
  __OCLDBG_WRAPPING(sub, T, (U)a - (U)b, ((a ^ b) & (a ^ r)) < 0) \
  __OCLDBG_WRAPPING(mul, T, 1u * (U)a * (U)b, product_overflows)
__OCLDBG_SIGNED(char, uchar, a * b != r)
__OCLDBG_SIGNED(short, ushort, a * b != r)
__OCLDBG_SIGNED(int, uint, (long)a * b != r)
__OCLDBG_SIGNED(long, ulong, mul_hi(a, b) != r >> 63)";

struct Wrapping;

impl Probe for Wrapping {
    fn source(&self) -> Source {
        Source { functions: FUNCTIONS, ..Source::default() }
    }

    fn replace(&mut self, cx: &mut Context<'_>, operation: &Operation<'_>) -> Option<Lanewise> {
        let (name, symbol) = match operation.operator {
            _ if !operation.result.is_signed() => return None,
            Operator::Symbol(symbol @ "+", _) => ("add", symbol),
            Operator::Symbol(symbol @ "-", _) => ("sub", symbol),
            Operator::Symbol(symbol @ "*", _) => ("mul", symbol),
            _ => return None,
        };
        let (site, scalar) = (site(cx, operation, symbol), operation.result.scalar);
        Some(Box::new(move |a, b| format!("__ocldbg_{name}_{scalar}({STATE}, {site}, {a}, {b})")))
    }
}

/// A site whose reports start with the two operands.
pub(super) fn site(cx: &mut Context<'_>, operation: &Operation<'_>, symbol: &str) -> usize {
    let (text, symbol, number) = (cx.quote(&operation.span), symbol.to_owned(), operation.result);
    cx.fault_site(operation.span.start, &CODE, move |words, _| {
        let [a, b, ..] = words?;
        let operands = [a, b].map(|word| Value::scalar(number, word));
        Some(Overflow { text: text.clone(), symbol: symbol.clone(), type_name: number.scalar, operands })
    })
}

#[derive(Debug, Serialize)]
struct Overflow {
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    symbol: String,
    #[serde(skip)]
    type_name: &'static str,
    operands: [Value; 2],
}

impl Facts for Overflow {
    fn message(&self) -> String {
        let Self { text, symbol, type_name, operands: [left, right] } = self;
        format!("{text} is {left} {symbol} {right}, which does not fit the type {type_name}")
    }
}
