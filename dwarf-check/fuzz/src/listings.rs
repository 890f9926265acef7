//! What the targets for listings share.

use std::path::Path;
use std::rc::Rc;

use kernel_listing::compare::Difference;
use kernel_listing::flow::Graph;
use kernel_listing::registers::Analyser;
use kernel_listing::{Code, Listing, Program};

/// A program in which every file is the user's, and every function with a short name is a kernel.
pub struct AnyProgram;

impl Program for AnyProgram {
    fn source_file(&self, _: &Path) -> Option<usize> {
        Some(0)
    }

    fn is_kernel(&self, name: &str) -> bool {
        name.len() < 5
    }

    fn final_code(&self) -> &[Rc<Code>] {
        &[]
    }
}

/// Works out the blocks and the live registers of each definition, and compares it with the one before.
pub fn analyse(listing: &Listing) {
    let (mut analyser, mut before) = (Analyser::new(listing, &AnyProgram), None);
    for item in listing.program(&AnyProgram) {
        if let Some(Graph { blocks, loops }) = Graph::of(&item) {
            assert!(blocks.iter().flat_map(|block| &block.edges).all(|edge| edge.to < blocks.len()));
            assert!(loops.iter().all(|found| found.blocks.contains(&found.header)));
        }
        if let Some(pressure) = analyser.pressure(&item) {
            assert_eq!(pressure.points.len(), item.instructions().count());
            for peak in &pressure.peaks {
                let most = pressure.points.iter().map(|point| point.live[peak.class as usize]).max();
                assert_eq!(most, Some(peak.live.count(peak.class)));
            }
        }
        Difference::new(before.replace(item), Some(item), false).hunks();
    }
}
