use super::*;
use crate::testing::{Example, Random, amd_listing};

fn analyse(functions: &[(&str, &str)]) -> Rc<Pressure> {
    let listing = amd_listing(functions);
    Analyser::new(&listing, &Example).pressure(&listing.kernel("k", &Example)[0]).unwrap()
}

fn vectors(code: &str) -> Vec<u32> {
    analyse(&[("k", code)]).points.iter().map(|point| point.live[0]).collect()
}

#[test]
fn a_value_lives_all_round_a_loop_that_reads_it() {
    let code = "v_mov_b32 v5, 1|v_mov_b32 v6, 0|.LBB0_1:|v_add_f32 v6, v6, v5|v_mov_b32 v7, 2|ds_write_b32 v7, v6|\
                s_cbranch_scc1 .LBB0_1|ds_write_b32 v6, v6|s_endpgm";
    assert_eq!(vectors(code), [1, 2, 2, 3, 3, 2, 1, 0]);
    let peak = &analyse(&[("k", code)]).peaks[0];
    let definitions: Vec<_> =
        peak.definitions.iter().map(|(line, set)| (line.unwrap(), set.names().concat())).collect();
    assert_eq!((peak.line, definitions), (5, vec![(1, "v5".into()), (4, "v6".into()), (5, "v7".into())]));
}

#[test]
fn a_write_for_some_work_items_leaves_the_others_value_live() {
    let code = "v_mov_b32 v5, 1|s_and_saveexec_b64 s[0:1], vcc|v_mov_b32 v5, 2|s_or_b64 exec, exec, s[0:1]|ds_write_b32 v5, v5";
    assert_eq!(vectors(code), [1, 1, 1, 1, 1]);
    assert_eq!(vectors(&code.replace("s_and_saveexec_b64", "s_mov_b64")), [1, 0, 1, 1, 1]);
}

#[test]
fn a_register_is_not_live_where_it_holds_nothing() {
    let branch = "s_cbranch_scc1 .LBB0_1|v_mov_b32 v5, 2|.LBB0_1:|ds_write_b32 v5, v5";
    assert_eq!(vectors(&format!("s_nop 0|{branch}")), [0, 0, 1, 1]);
    assert_eq!(vectors(&format!("v_mov_b32 v5, 1|s_nop 0|; implicit-def: $vgpr5|{branch}")), [1, 0, 0, 1, 1]);
}

#[test]
fn a_call_reads_its_arguments_and_writes_its_results() {
    let kernel = "v_mov_b32 v0, 1|v_mov_b32 v1, 1|s_getpc_b64 s[4:5]|s_add_u32 s4, s4, f@rel32@lo+4|\
                  s_swappc_b64 s[30:31], s[4:5]|ds_write_b32 v0, v0";
    let pressure = analyse(&[("k", kernel), ("f", "v_add_f32 v0, v0, v1|s_setpc_b64 s[30:31]")]);
    assert_eq!(Vec::from_iter(pressure.points.iter().map(|point| point.live[0])), [1, 2, 2, 2, 2, 1]);
    assert!(pressure.unknown.is_empty());
    assert!(analyse(&[("k", kernel)]).unknown.first().unwrap().starts_with("s_swappc_b64 "));
}

/// A register is live at a step if a search of all paths finds a write before it and a read after it.
#[test]
fn random_programs_agree_with_a_search_of_their_paths() {
    let mut random = Random(7);
    for _ in 0..200 {
        // Each step writes a register, reads one, and may branch.
        let steps: Vec<_> = (0..12).map(|_| (4 + random.below(4), 4 + random.below(4), random.below(36))).collect();
        let text = steps.iter().enumerate().map(|(at, (written, read, target))| {
            let branch =
                if *target < steps.len() { format!("s_cbranch_scc1 .LBB0_{target}") } else { "s_nop 0".into() };
            format!(".LBB0_{at}:|v_mov_b32 v{written}, v{read}|{branch}")
        });
        let next = |at: usize| [at + 1, steps[at].2].into_iter().filter(|&to| to < steps.len());
        let search = |mut pending: Vec<usize>, goal: &dyn Fn(usize) -> bool, stop: &dyn Fn(usize) -> bool| {
            let mut seen = BTreeSet::new();
            while let Some(at) = pending.pop() {
                if goal(at) {
                    return true;
                }
                pending.extend((!stop(at) && seen.insert(at)).then(|| next(at)).into_iter().flatten());
            }
            false
        };
        let live_after = |at: usize| {
            let is_live = |register: &usize| {
                let writers = (0..steps.len()).filter(|&writer| steps[writer].0 == *register).collect();
                search(writers, &|other| other == at, &|_| false)
                    && search(next(at).collect(), &|it| steps[it].1 == *register, &|it| steps[it].0 == *register)
            };
            (4..8).filter(is_live).count() as u32
        };
        let ours: Vec<_> = vectors(&text.collect::<Vec<_>>().join("|")).into_iter().skip(1).step_by(2).collect();
        assert_eq!(ours, Vec::from_iter((0..steps.len()).map(live_after)), "{steps:?}");
    }
}
