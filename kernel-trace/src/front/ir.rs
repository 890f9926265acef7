//! What clang's IR of a unit tells: whether it has program-scope variables, how its types are laid out, and what its
//! kernels never read.

/// A unit as LLVM IR, made for a target that is like its device.
pub struct Ir(pub(super) String);

impl Ir {
    /// Whether it has a variable in global memory, whose value outlives a launch.
    pub fn has_program_variables(&self) -> bool {
        let globals = self.0.lines().filter(|line| line.starts_with('@') && !line.starts_with("@llvm."));
        globals.filter_map(|line| line.split_once(" addrspace(")).any(|(_, rest)| rest.starts_with("1) global "))
    }

    /// For each parameter of a function, whether the optimiser has shown that nothing is read through it.
    pub fn never_read(&self, function: &str) -> Option<Vec<bool>> {
        let start = format!(" @{function}(");
        let (_, rest) =
            self.0.lines().filter(|line| line.starts_with("define ")).find_map(|it| it.split_once(&start))?;
        let (mut parameters, mut depth) = (String::new(), 0);
        for character in rest.chars() {
            depth += i32::from("([{<".contains(character)) - i32::from(")]}>".contains(character));
            match depth {
                ..0 => break,
                0 => parameters.push(character),
                _ => {}
            }
        }
        let is_unread = |parameter: &str| parameter.split(' ').any(|word| ["writeonly", "readnone"].contains(&word));
        Some(parameters.split_terminator(',').map(is_unread).collect())
    }

    /// Its metadata, and an empty function for each that the metadata describes.
    pub(super) fn without_code(&self) -> String {
        let keep = |line: &str| match line.split_once(" = !{") {
            Some((name, list)) if name.starts_with('!') && list.contains('@') => Some(format!("{name} = !{{}}\n")),
            _ if line.starts_with('!') => Some(format!("{line}\n")),
            _ => {
                let id = line.strip_prefix("define ")?.split_once(" !dbg !")?.1.split(' ').next()?;
                Some(format!(
                    "define void @f{id}() !dbg !{id} {{\n  ret void, !dbg !DILocation(line: 1, scope: !{id})\n}}\n"
                ))
            }
        };
        self.0.lines().filter_map(keep).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_parameters_own_attribute_says_that_it_is_never_read() {
        let ir = Ir("declare void @k(ptr writeonly)\n\
            define spir_kernel void @other_k(ptr writeonly %0) {\n\
            define spir_kernel void @k(ptr byval({ i32, <4 x float> }) %0, ptr addrspace(1) writeonly initializes((0, 4)) %1, \
            ptr readonly %writeonly, ptr readnone %3) writeonly !dbg !7 {\n"
            .into());
        assert_eq!([ir.never_read("k"), ir.never_read("none")], [Some(vec![false, true, false, true]), None]);
    }
}
