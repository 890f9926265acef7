//! The metadata note of AMD code objects, from version 3 on ("User Guide for AMDGPU Backend", "Code Object Metadata").

use std::collections::HashMap;

use object::read::elf::NoteIterator;
use object::{Endianness, elf};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::interface::{Interface, Interfaces};
use super::occupancy::{self, Demand, Occupancy};
use crate::elf::Elf;
use crate::read_error::{ReadError, Result};
use crate::targets;

const NT_AMDGPU_METADATA: elf::NoteType = elf::NoteType(32);

/// The metadata itself nests five deep.
const MAX_DEPTH: usize = 32;

/// What a kernel needs of an AMD GPU, counting the functions that it calls.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The kernel's name.
    pub kernel: String,
    /// Vector registers for each work-item. From gfx90a on, that includes the accumulation registers.
    pub vgprs: u64,
    /// Scalar registers for each wave.
    pub sgprs: u64,
    /// Accumulation registers for each work-item, on targets that have them.
    pub agprs: Option<u64>,
    /// How many times the register allocator spills a vector register.
    pub vgpr_spills: u64,
    /// How many times the register allocator spills a scalar register.
    pub sgpr_spills: u64,
    /// Bytes of local memory for each work-group, without `local` arguments.
    pub lds: u64,
    /// Bytes of private memory for each work-item.
    pub scratch: u64,
    /// Whether the stack can outgrow `scratch`, through recursion or an indirect call.
    pub dynamic_stack: bool,
    /// Work-items in a wave.
    pub wave_size: u64,
    /// The most work-items that a work-group may have.
    pub max_work_group_size: Option<u64>,
    /// How many waves fit on a SIMD, if the rules of its processor are known.
    pub occupancy: Option<Occupancy>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelNote>,
    #[serde(rename = "amdhsa.printf", default)]
    printf: Vec<String>,
}

#[derive(Deserialize)]
struct KernelNote {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vgprs: u64,
    #[serde(rename = ".sgpr_count")]
    sgprs: u64,
    #[serde(rename = ".agpr_count")]
    agprs: Option<u64>,
    #[serde(rename = ".vgpr_spill_count", default)]
    vgpr_spills: u64,
    #[serde(rename = ".sgpr_spill_count", default)]
    sgpr_spills: u64,
    #[serde(rename = ".group_segment_fixed_size")]
    lds: u64,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch: u64,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".wavefront_size")]
    wave_size: u64,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_work_group_size: Option<u64>,
}

/// What the notes of a code object say.
#[derive(Default)]
pub(crate) struct Notes {
    pub resources: Vec<Resources>,
    pub printf_formats: Vec<String>,
}

/// Each metadata note.
fn notes<'a>(elf: &Elf<'a>) -> Result<Vec<&'a [u8]>> {
    let mut found = Vec::new();
    let sections = elf.sections.iter().filter(|section| section.kind == elf::SHT_NOTE);
    for section in sections.filter(|_| elf.machine == elf::EM_AMDGPU) {
        let mut notes = NoteIterator::<elf::FileHeader64<Endianness>>::new(elf.endian, 4, section.data)?;
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(elf.endian) == NT_AMDGPU_METADATA {
                found.push(note.desc());
            }
        }
    }
    Ok(found)
}

fn decode<T: DeserializeOwned>(note: &[u8]) -> Result<T> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(note);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader)
        .map_err(|error| ReadError::Damaged(format!("its metadata note cannot be read: {error}")))
}

pub(crate) fn interfaces(elf: &Elf<'_>) -> Result<Vec<Interface>> {
    let all = notes(elf)?.into_iter().map(decode).collect::<Result<Vec<Interfaces>>>()?;
    Ok(all.into_iter().flat_map(Interfaces::list).collect())
}

/// `COMPUTE_PGM_RSRC1` in the descriptor of each kernel.
fn descriptors<'a>(elf: &Elf<'a>) -> Result<HashMap<&'a [u8], u32>> {
    let symbols = elf.symbols()?.into_iter().filter(|symbol| symbol.size == 64);
    let found = symbols.filter_map(|symbol| {
        let (name, section) = (symbol.name.strip_suffix(b".kd")?, elf.sections.get(symbol.section?)?);
        let descriptor = section.data.get(usize::try_from(symbol.address.checked_sub(section.address)?).ok()?..)?;
        Some((name, u32::from_le_bytes(*descriptor.get(48..)?.first_chunk()?)))
    });
    Ok(found.collect())
}

impl Notes {
    pub fn read(elf: &Elf<'_>) -> Result<Self> {
        let mut all = Self::default();
        notes(elf)?.into_iter().try_for_each(|note| all.add(note))?;
        if let Some(processor) = targets::processor(elf.flags & 0xff).filter(|_| !all.resources.is_empty()) {
            let descriptors = descriptors(elf)?;
            for kernel in &mut all.resources {
                let rsrc1 = descriptors.get(kernel.kernel.as_bytes());
                let Resources { vgprs, sgprs, lds, wave_size, max_work_group_size, .. } = *kernel;
                let demand = Demand { vgprs, sgprs, lds, wave_size, max_work_group_size };
                kernel.occupancy = rsrc1.and_then(|&rsrc1| occupancy::of(&processor, &demand, rsrc1));
            }
        }
        Ok(all)
    }

    fn add(&mut self, note: &[u8]) -> Result<()> {
        let metadata: Metadata = decode(note)?;
        self.printf_formats.extend(metadata.printf.iter().map(|entry| format_of(entry).unwrap_or(entry).into()));
        self.resources.extend(metadata.kernels.into_iter().map(|entry| Resources {
            kernel: entry.name,
            vgprs: entry.vgprs,
            sgprs: entry.sgprs,
            agprs: entry.agprs,
            vgpr_spills: entry.vgpr_spills,
            sgpr_spills: entry.sgpr_spills,
            lds: entry.lds,
            scratch: entry.scratch,
            dynamic_stack: entry.dynamic_stack,
            wave_size: entry.wave_size,
            max_work_group_size: entry.max_work_group_size,
            occupancy: None,
        }));
        Ok(())
    }
}

/// The format in `ID:N:SIZE:...:FORMAT`, which has a size for each of its N arguments.
fn format_of(entry: &str) -> Option<&str> {
    let (arguments, rest) = entry.split_once(':')?.1.split_once(':')?;
    rest.splitn(arguments.parse::<usize>().ok()?.checked_add(1)?, ':').last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_nesting_is_refused() {
        let note = [&b"\x81\xa1x"[..], &[0x91; 100_000]].concat();
        assert!(Notes::default().add(&note).is_err_and(|failure| failure.to_string().contains("depth")));
    }
}
