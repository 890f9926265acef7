//! An operation that makes a NaN or an infinity out of finite values.

use serde::Serialize;

use crate::finding::{Code, Facts};
use crate::probe::{
    Check, Context, FollowUp, Number, Operand, Operation, Operator, Probe, STATE, Value, When, bits, lanes,
};

pub static CODE: Code = Code::error(
    "not-finite",
    "An operation makes a NaN or an infinity out of finite values",
    "This is where such a value starts, as in the root of a negative number, a division by zero, or a result that is \
     too large for its type. Whatever is computed from it afterwards is spoilt too.",
    "look at the operands in the finding, and keep them in the range of the operation or use a wider type",
);

pub static CHECK: Check = Check { code: &CODE, when: When::OnRequest, probe: || Box::new(Finite) };

/// A report has room for the result and this many operands.
const REPORTED_OPERANDS: usize = 3;
/// The starts of the names of the functions whose result is not made from their arguments alone.
const NOT_ARITHMETIC: [&str; 7] =
    ["read_image", "nan", "work_group_", "sub_group_", "intel_sub_group_", "__builtin", "get_"];

struct Finite;

impl Probe for Finite {
    fn watches(&self, operation: &Operation<'_>) -> bool {
        operation.result.is_float()
            && match operation.operator {
                Operator::Symbol(..) => true,
                Operator::Function(name) => !NOT_ARITHMETIC.iter().any(|start| name.starts_with(start)),
                Operator::Conversion(from) => operation.result.bits < from.bits,
            }
    }

    fn follow_up(&self, follow_up: &mut FollowUp<'_>) -> Option<()> {
        follow_up.conclusions.hold_for_any_data = false;
        Some(())
    }

    fn computed(
        &mut self,
        cx: &mut Context<'_>,
        operation: &Operation<'_>,
        operands: &[Operand],
        result: &str,
    ) -> String {
        let floats = operands.iter().filter(|(_, number)| number.is_float());
        let all_finite: String = floats.map(|(name, number)| format!(" && !{}", not_finite(name, *number))).collect();
        let is_short = operands.len() <= REPORTED_OPERANDS && operands.iter().all(|(_, number)| number.lanes == 1);
        let reported = if is_short { operands } else { &[] };
        let mut words: Vec<_> = reported.iter().map(|(name, number)| bits(name, *number)).collect();
        words.resize(REPORTED_OPERANDS, "0".into());
        let scalar = Number { lanes: 1, ..operation.result };
        let choose = |lane: &String| format!("{} ? {} : ", not_finite(lane, scalar), bits(lane, scalar));
        let bad_lane: String = lanes(result, operation.result).iter().map(choose).collect();

        let (text, types): (_, Vec<_>) = (cx.quote(&operation.span), reported.iter().map(|it| it.1).collect());
        let site = cx.fault_site(operation.span.start, &CODE, move |words, _| {
            let [result, words @ ..] = words?;
            let operands = types.iter().zip(words).map(|(number, word)| Value::scalar(*number, word)).collect();
            Some(NotFinite { text: text.clone(), result: Value::scalar(scalar, result), operands })
        });
        let (test, words) = (not_finite(result, operation.result), words.join(", "));
        format!(
            "if (__OCLDBG_RARELY({test}){all_finite}) __ocldbg_report({STATE}, {site}, __OCLDBG_FAULT, ({bad_lane}0), {words}); "
        )
    }
}

/// A test for a NaN or an infinity in any lane. It looks at the bits, as fast maths removes comparisons for them.
fn not_finite(name: &str, number: Number) -> String {
    let exponent = match number.bits {
        16 => "0x7c00",
        32 => "0x7f800000u",
        _ => "0x7ff0000000000000ul",
    };
    let tests =
        lanes(name, number).into_iter().map(|lane| format!("(({} & {exponent}) == {exponent})", bits(&lane, number)));
    format!("({})", tests.collect::<Vec<_>>().join(" | "))
}

#[derive(Debug, Serialize)]
struct NotFinite {
    #[serde(skip)]
    text: String,
    result: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    operands: Vec<Value>,
}

impl Facts for NotFinite {
    fn message(&self) -> String {
        let listed = self.operands.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        let from = if listed.is_empty() { "finite values" } else { &listed };
        format!("{} makes {} from {from}", self.text, self.result)
    }
}
