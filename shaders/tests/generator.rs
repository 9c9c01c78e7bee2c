//! What the CUDA generator and the unroller refuse. `gpu-kernels` runs what they accept.

#[path = "../generator/mod.rs"]
#[expect(dead_code)]
mod generator;
#[path = "../src/unroll.rs"]
mod unroll;

#[test]
fn what_is_outside_the_subset_is_named() {
    for (declarations, body, named) in [
        ("", "var x = 1.5;", "Float"),
        ("", "var x = 1u; x = reverseBits(x);", "ReverseBits"),
        ("var<workgroup> x: atomic<u32>;", "atomicXor(&x, 1);", "atomic ExclusiveOr"),
        ("@group(0) @binding(0) var<uniform> x: u32;", "", "Uniform"),
        ("@group(0) @binding(1) var<storage> x: u32;", "", "bindings"),
        ("@group(0) @binding(0) var<storage> x: array<u32>;", "var y = arrayLength(&x);", "ArrayLength"),
        ("struct Wide { @size(8) x: u32 }", "", "@size"),
        ("", "undefined();", "undefined"),
    ] {
        let wgsl = format!("{declarations} @compute @workgroup_size(1) fn main() {{ {body} }}");
        let cause = generator::translate(&wgsl).unwrap_err();
        assert!(cause.contains(named), "{cause}");
    }
}

#[test]
fn a_loop_is_unrolled_only_if_that_keeps_its_meaning() {
    let unroll = |end: &str, body: &str| {
        unroll::unroll(&format!("/* unroll */ for (var i = 0u; i < {end}; i++) {{ {body} }}"), &mut |_| None)
    };
    for body in ["loop{ break; }", "switch i { default: { break; } }", "breaks++; // break\n"] {
        assert_eq!(unroll("3u", body).unwrap().matches("let i").count(), 3);
    }
    for body in ["if i > 1 { break; }", "loop { break; } continue;", "switch i { default: { continue; } }"] {
        assert!(unroll("3u", body).unwrap_err().contains("`break`"));
    }
    assert!(unroll("count", "").unwrap_err().contains("constants"));
}

#[test]
fn a_branch_to_a_barrier_is_a_vote_unless_it_is_on_a_constant() {
    let votes = |condition: &str| {
        let declarations = "const NEVER = false; var<workgroup> x: u32;";
        let wgsl = format!(
            "{declarations} @compute @workgroup_size(1) fn main() {{ if {condition} {{ workgroupBarrier(); }} }}"
        );
        generator::translate(&wgsl).unwrap().cuda.contains("if (agreed(")
    };
    assert_eq!(["x == 1", "NEVER", "!NEVER"].map(votes), [true, false, false]);
}
