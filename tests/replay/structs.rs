//! Structs by field, and NumPy's files.

use std::path::PathBuf;

use super::python;
use crate::support::{On, Sandbox};

const PARTICLES: &str = "typedef float real;
struct spin { char axis; short turns[2]; };
typedef struct {
    uchar tag;
#ifdef HEAVY
    double mass;
#endif
    float3 at;
    struct spin spins[2];
    real charge;
} Particle;
typedef struct { char flag; float by; } Step;
kernel void move(global Particle *p, Step step)
{
    global Particle *own = p + get_global_id(0);
    own->at.y += step.by;
    own->spins[1].turns[1] += step.flag;
    ((global uchar *)own)[1] = PADDING;
}
";

#[test]
fn structs_are_read_printed_compared_and_saved_by_field() {
    need!(On::Cpus, PathBuf::from("/usr/lib/python3/dist-packages/numpy"));
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", PARTICLES);
    let replay = |flags: &str| sandbox.run(On::Cpus, &format!("replay k.cl --global 2 --arg step=1,0.5 {flags}"));
    replay("-d intel-cpu -D PADDING=1 --arg p=iota --save right").success().prints(
        "p  Particle[2]  {tag: 0, at: (1.0, 2.5, 3.0), spins[0].axis: 4, spins[0].turns[0]: 5, spins[0].turns[1]: 6, \
         spins[1].axis: 7, spins[1].turns[0]: 8, spins[1].turns[1]: 10, charge: 10.0}, {tag: 11, ",
    );
    // Packed, in another order and of other types, as NumPy would have them.
    let saved = python(
        &sandbox,
        "p = np.load('right/p.npy'); print(p.itemsize, p['spins']['turns'][1, 1, 1], p['at'][1, :3])
q = np.zeros(2, [('charge', 'f8'), ('spins', [('turns', '>i4', 2), ('axis', 'i8')], 2), ('at', 'f4', 3), ('tag', 'i4')])
q['charge'], q['at'], q['tag'] = p['charge'], p['at'][:, :3], p['tag']
for name in 'turns', 'axis': q['spins'][name] = p['spins'][name]
np.save('same.npy', q); q['spins']['turns'][1, 0, 1] = 99; np.save('other.npy', q)
np.save('short.npy', np.zeros(2, [('tag', 'u1')]))",
    );
    assert_eq!(saved, "48 21 [12.  13.5 14. ]\n");
    for device in ["pocl", "oclgrind"] {
        replay(&format!("-d {device} -D PADDING=2 --arg p=iota --expect p=@same.npy")).success().prints("as expected");
    }
    (replay("-d pocl -D PADDING=2 --arg p=iota --expect p=@other.npy").exits(1))
        .prints("p[1].spins[0].turns[1]: expected 99, now 17")
        .prints("--work-item 1\n");
    replay("-d pocl -D PADDING=2 -D HEAVY --arg p=fill:1").success().prints("{tag: 1, mass: 1.0, at: ");
    replay("-d pocl -D PADDING=2 --arg p=@short.npy").exits(2).says("Particle {uchar tag; float3 at;");
}

#[test]
fn members_that_a_macro_makes_are_known_too() {
    need!(On::Pocl);
    let sandbox = Sandbox::with(&[]);
    sandbox.write(
        "k.cl",
        "#define PAIR int a; int\ntypedef struct { PAIR b; } S;\nkernel void k(global S *s) { s->a = 7; }",
    );
    sandbox.run(On::Pocl, "replay k.cl --global 1").success().prints("s  S[1]  {a: 7, b: 0}");
}

#[test]
fn pyopencls_vectors_and_archives_of_arrays_are_read() {
    need!(On::Intel, PathBuf::from("/usr/lib/python3/dist-packages/pyopencl"));
    let sandbox = Sandbox::with(&[]);
    sandbox.write("k.cl", "kernel void k(global float4 *a, global int3 *b) {}");
    python(
        &sandbox,
        "from pyopencl import cltypes as t
a, b = np.arange(8, dtype='f4').view(t.float4), np.arange(8, dtype='i4').view(t.int3)
np.save('a.npy', a); np.savez_compressed('both.npz', a=a, b=b); np.savez('one.npz', np.arange(4.0))
np.savez('two.npz', np.ones(4), np.zeros(4)); import os; os.rename('one.npz', 'ONE.NPZ')",
    );
    let replay = |flags: &str| sandbox.run(On::Intel, &format!("replay k.cl --global 1 {flags}"));
    let (a, b) = ("float4[2]  (0.0, 1.0, 2.0, 3.0), (4.0, 5.0, 6.0, 7.0)", "(0, 1, 2), (4, 5, 6)");
    replay("--arg a=@a.npy --arg b=@both.npz --expect b=@both.npz:a").exits(2).says("no multiple of 3");
    replay("--arg a=@a.npy --arg b=@both.npz").success().prints(a).prints(b);
    replay("--arg a=@ONE.NPZ --expect a=@two.npz:arr_0")
        .exits(1)
        .prints("expected (1.0, 1.0, 1.0, 1.0), now (0.0, 1.0,");
    replay("--arg a=@two.npz").exits(2).says("arr_0, arr_1");
}
