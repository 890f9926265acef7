use super::rule::{Context, Rule};
use crate::Finding;
use crate::evidence::Deletion;

pub static RULE: Rule = Rule {
    code: "code-deleted",
    summary: "The compiler has deleted a kernel's code",
    cause: "The kernel takes an image, and its target has no image instructions, as gfx942 and gfx950 have none. AMD's \
        compiler then drops all that depends on the image, and says nothing. That is an error. It is a warning if a \
        kernel is one instruction that ends it: nothing in it has an effect, or its behaviour is undefined.",
    cure: "pass a buffer in place of the image, or build for a target that has images, such as gfx1030",
    ignorable: true,
    check,
};

fn check(context: &Context<'_>) -> Option<Finding> {
    let about = |deletion, message: fn(&str) -> String| {
        context.about_kernels(&RULE, |judged| judged.deletion == Some(deletion), |kernels, _| message(kernels))
    };
    about(Deletion::Images, |kernels| {
        format!("this target has no image instructions, so the code of {kernels} that uses an image is gone")
    })
    .or_else(|| {
        let finding = about(Deletion::All, |kernels| format!("all the code of {kernels} is gone"))?;
        Some(
            finding
                .error_if(false)
                .help("make sure that it stores a result, and that it sets each value before it uses that"),
        )
    })
}
