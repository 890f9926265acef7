//! A float that does not fit the integer type that it is converted to. The result is saturated.

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{
    Check, Context, Number, Operand, Operation, Operator, Probe, STATE, Source, Value, When, bits, lanes,
};

pub static CODE: Code = Code::error(
    "conversion-out-of-range",
    "A float is converted to an integer type that cannot hold it",
    "OpenCL C leaves the result to the device when the float is too large, too small or a NaN. Most GPUs give the nearest \
     integer that fits, an x86 processor gives the lowest or wraps, and an optimiser may assume that it never happens.",
    "use the saturating form, as in convert_int_sat(x), or clamp the value first",
)
.unsafe_without_probes();

pub static CHECK: Check = Check { code: &CODE, when: When::UnlessIgnored, probe: || Box::new(Conversions) };

const FUNCTIONS: &str = "
__OCLDBG_HOT int __ocldbg_fits(__OCLDBG_STATE state, uint site, int fits, ulong bits) {
  if (__OCLDBG_RARELY(!fits)) __ocldbg_report(state, site, __OCLDBG_FAULT, bits, 0, 0, 0);
  return fits;
}";

/// The ends of the names of conversions that do not round towards zero, and the functions that round as they do.
const ROUNDINGS: [(&str, &str); 3] = [("_rte", "rint"), ("_rtp", "ceil"), ("_rtn", "floor")];

struct Conversions;

impl Probe for Conversions {
    fn source(&self) -> Source {
        Source { functions: FUNCTIONS, ..Source::default() }
    }

    fn watches(&self, operation: &Operation<'_>) -> bool {
        !operation.result.is_float()
            && match operation.operator {
                Operator::Conversion(_) => true,
                Operator::Function(name) => name.starts_with("convert_") && !name.contains("_sat"),
                Operator::Symbol(..) => false,
            }
    }

    fn computed(
        &mut self,
        cx: &mut Context<'_>,
        operation: &Operation<'_>,
        operands: &[Operand],
        result: &str,
    ) -> String {
        let &[(ref operand, from)] = operands else { return String::new() };
        if !from.is_float() {
            return String::new();
        }
        let (text, to, scalar) = (cx.quote(&operation.span), operation.result, Number { lanes: 1, ..from });
        let site = cx.fault_site(operation.span.start, &CODE, move |words, _| {
            Some(OutOfRange { text: text.clone(), type_name: to.scalar, value: Value::scalar(scalar, words?[0]) })
        });
        let name = if let Operator::Function(name) = operation.operator { name } else { "" };
        let round = ROUNDINGS.iter().find(|(end, _)| name.ends_with(end)).map_or("", |(_, function)| function);
        // A half cannot hold the limits.
        let wide = if from.bits == 64 { "double" } else { "float" };
        let (low, high) =
            if to.is_signed() { (-1 << (to.bits - 1), 1 << (to.bits - 1)) } else { (0, 1i128 << to.bits) };
        let [below, lowest, limit] =
            [low - 1, low, high].map(|number| format!("({wide}){number}.0{}", if from.bits == 64 { "" } else { "f" }));
        let mut code = String::new();
        for (lane, converted) in lanes(operand, from).iter().zip(lanes(result, to)) {
            let x = cx.hold(&mut code, wide, &format!("{round}(({wide}){lane})"));
            // One less than the lowest may round to the lowest itself.
            let fits = format!("(({x} > {below}) | ({x} == {lowest})) & ({x} < {limit})");
            let fits = format!("__ocldbg_fits({STATE}, {site}, {fits}, {})", bits(lane, scalar));
            let nearest = format!("({x} > 0) * {}ul + ({x} < 0) * {}ul", high - 1, low as u64);
            let nearest = cx.hold(&mut code, to.scalar, &nearest);
            code += &format!("{converted} = {fits} ? {converted} : {nearest}; ");
        }
        code
    }
}

#[derive(Debug, Serialize)]
struct OutOfRange {
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    type_name: &'static str,
    value: Value,
}

impl Facts for OutOfRange {
    fn message(&self) -> String {
        format!("{} converts {}, which does not fit the type {}", self.text, self.value, self.type_name)
    }
}
