//! What the metadata of an AMD code object tells the runtime about launching a kernel. No instruction need show it.

use serde::Deserialize;

/// How a kernel is to be launched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    /// The kernel's name.
    pub kernel: String,
    /// Its attributes, by their names in OpenCL C, and its `arguments`.
    pub properties: Vec<(&'static str, String)>,
    /// Whether the host decides how much more local memory it takes.
    pub has_local_arguments: bool,
    /// Whether it takes an image.
    pub has_images: bool,
}

#[derive(Deserialize)]
pub(super) struct Interfaces {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelNote>,
}

#[derive(Deserialize)]
struct KernelNote {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".reqd_workgroup_size")]
    required_size: Option<[u64; 3]>,
    #[serde(rename = ".workgroup_size_hint")]
    size_hint: Option<[u64; 3]>,
    #[serde(rename = ".vec_type_hint")]
    type_hint: Option<String>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_size: Option<u64>,
    #[serde(rename = ".args", default)]
    arguments: Vec<ArgumentNote>,
}

#[derive(Deserialize)]
struct ArgumentNote {
    #[serde(rename = ".value_kind")]
    kind: String,
    #[serde(rename = ".size")]
    size: u64,
    #[serde(rename = ".type_name")]
    type_name: Option<String>,
    #[serde(rename = ".address_space")]
    space: Option<String>,
    #[serde(rename = ".access")]
    access: Option<String>,
}

impl ArgumentNote {
    /// `global float*`, `read_only image2d_t`, `int (4 bytes)`.
    fn describe(&self) -> String {
        let qualifier = self.access.as_ref().or(self.space.as_ref()).map(|word| format!("{word} ")).unwrap_or_default();
        let size = if self.kind == "by_value" { format!(" ({} bytes)", self.size) } else { String::new() };
        format!("{qualifier}{}{size}", self.type_name.as_ref().unwrap_or(&self.kind))
    }
}

impl Interfaces {
    pub fn list(self) -> impl Iterator<Item = Interface> {
        self.kernels.into_iter().map(|kernel| {
            let size = |[x, y, z]: [u64; 3]| format!("{x}, {y}, {z}");
            let given = kernel.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
            let properties = [
                ("reqd_work_group_size", kernel.required_size.map(size)),
                ("work_group_size_hint", kernel.size_hint.map(size)),
                ("vec_type_hint", kernel.type_hint),
                ("largest work-group", kernel.max_size.map(|size| size.to_string())),
                ("arguments", given.map(ArgumentNote::describe).reduce(|all, next| all + ", " + &next)),
            ];
            Interface {
                kernel: kernel.name,
                properties: properties.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
                has_local_arguments: kernel.arguments.iter().any(|argument| argument.kind == "dynamic_shared_pointer"),
                has_images: kernel.arguments.iter().any(|argument| argument.kind == "image"),
            }
        })
    }
}
