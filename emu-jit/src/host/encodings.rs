//! What LLVM makes of each operation's bytes, on every host.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use super::neon::Neon;
use super::x86::X86;
use super::{Assembler, FIRST_VECTOR, Place};
use crate::ir::Binary::*;
use crate::ir::Class::{Mask as M, Scalar as S, Vector as V};
use crate::ir::{self, *};

fn operations(shape: Shape) -> Vec<(Op, &'static [Class])> {
    let (both, shifts) = ([false, true], [ir::Shift::Left, ir::Shift::Right, ir::Shift::RightSigned]);
    let mut all: Vec<(Op, &[Class])> = vec![
        (Op::Choose, &[S, S, S]),
        (Op::Join, &[S, S]),
        (Op::Extract, &[V, S]),
        (Op::MaskToBits, &[M]),
        (Op::BitsToMask, &[S]),
        (Op::Splat, &[S]),
        (Op::Shuffle, &[V, V]),
        (Op::UnzipMasks, &[M, M]),
        (Op::Broadcast { offset: -8 }, &[S]),
        (Op::Put { offset: 70_000 }, &[S, S]),
        (Op::Fence, &[]),
    ];
    let mut add = |operands: &'static [Class], ops: &[Op]| all.extend(ops.iter().map(|&op| (op, operands)));
    for op in [Add, Sub, Mul, And, AndNot, Or, Xor].into_iter().chain(shifts.map(Shift)) {
        add(&[S, S], &both.map(|is_wide| Op::Scalar { op, is_wide }));
        add(&[V, V], &[Op::Vector(op)]);
    }
    let tests = [Test::Equal, Test::Below, Test::Less];
    add(&[S, S], &tests.map(|test| Op::Test { test, is_wide: false }));
    add(&[S, S], &tests.map(|test| Op::Test { test: test.opposite(), is_wide: true }));
    add(&[S], &[1, 2, 4, 8].map(|bytes| Op::Fetch { offset: 24, bytes }));
    add(&[S], &[1, 2].map(|bytes| Op::LoadNarrow { offset: 3, bytes }));
    add(
        &[S, V],
        &[(4, 0), (8, 1), (16, 3)].map(|(stride, index)| Op::Gather(Part { offset: 8, stride, index })),
    );
    add(&[M, M], &[And, AndNot, Or, Xor].map(Op::Mask));
    add(&[V], &shifts.map(|shift| Op::ShiftBy(shift, 5)));
    add(&[V], &[Op::SignedToSingle, Op::SingleToSigned, Op::HalfToSingle, Op::SingleToHalf]);
    add(&[V, V], &[Relation::Equal, Relation::Less].map(Op::Compare));
    for (it, precision, dword) in
        [(false, Precision::Single, Dword::Signed), (true, Precision::Double, Dword::Single)]
    {
        let part = Part { offset: 4, stride: if it { 16 } else { 4 }, index: it.into() };
        add(
            &[S],
            &[Count::Ones, Count::LeadingZeros, Count::TrailingZeros].map(|of| Op::Count { of, is_wide: it }),
        );
        add(&[S], &[Op::Extend { is_signed: it }, Op::Load(part)]);
        add(&[S, V], &[Op::Store(part)]);
        if shape.masks_stores {
            add(&[S, V, V], &[Op::Store(part)]);
        }
        add(&[M], &[Op::ZipMask { is_second: it }]);
        add(&[M, V, V], &[Op::Select(precision)]);
        add(&[V], &both.map(|is_second| Op::Widen { from: dword, is_second }));
        add(&[V, V], &[Op::MulHigh { is_signed: it }, Op::Min { is_signed: it }, Op::Max { is_signed: it }]);
        add(&[V, V], &[Op::Narrow { to: dword }, Op::Zip { is_second: it }, Op::Unzip { is_high: it }]);
        let float = |op| Op::Float(op, precision);
        add(&[V, V], &[Float::Add, Float::Sub, Float::Mul, Float::Div, Float::Min, Float::Max].map(float));
        let roundings = [Rounding::Nearest, Rounding::Down, Rounding::Up, Rounding::TowardZero];
        add(&[V], &roundings.map(Float::ToInteger).map(float));
        add(&[V], &[float(Float::Sqrt)]);
        let fmas = both.map(|negates_product| {
            both.map(|negates_addend| float(Float::Fma { negates_product, negates_addend }))
        });
        add(&[V, V, V], fmas.as_flattened());
        let relations =
            [FloatRelation::Equal, FloatRelation::Less, FloatRelation::LessEqual, FloatRelation::Ordered];
        add(&[V, V], &relations.map(|relation| Op::Compare(Relation::Float(relation, precision))));
    }
    all
}

/// Each operation, with its result in the first register of its class and its operands in the next ones. Then the
/// frame of a function, with operands in memory.
fn listing(mut host: Box<dyn Assembler>, flags: &[&str]) -> String {
    let (mut starts, label) = (Vec::new(), host.new_label());
    let mut begin = |host: &mut dyn Assembler, name: String| {
        let label = host.new_label();
        starts.push((name, host.bind(label)));
    };
    let register = |host: &dyn Assembler, class: Class, index: usize| {
        (0..128).filter(|bit| host.registers(class) >> bit & 1 != 0).nth(index).unwrap_or(FIRST_VECTOR)
    };
    for (op, classes) in operations(host.shape()) {
        begin(&mut *host, format!("{op:?}"));
        let operands: Vec<_> = (1..)
            .zip(classes)
            .map(|(index, &class)| Place::Register(register(&*host, class, index)))
            .collect();
        host.operation(op, register(&*host, op.class().unwrap_or(S), 0), &operands);
    }
    begin(&mut *host, "A function".into());
    host.bind(label);
    host.enter();
    let (row, sgpr) = (Memory::row(Base::Vgprs, 0x1_0100), Memory::at(Base::Sgprs, 8).narrow());
    for class in [V, M] {
        host.copy(class, Place::Memory(Memory::at(Base::Frame, 64)), Place::Memory(row));
    }
    host.copy(S, Place::Memory(sgpr), Place::Constant(0x8000_0001));
    host.merge(Memory::at(Base::Frame, 16), Place::Constant(0xffff_0000_1234_5678));
    host.jump_if(
        Condition::Scalars { test: Test::Below, is_wide: true },
        true,
        [Place::Memory(sgpr), Place::Constant(7)],
        label,
    );
    host.jump_if(Condition::Every { set: true }, false, [Place::Memory(row), Place::None], label);
    host.jump_if(Condition::Every { set: false }, false, [Place::Memory(row); 2], label);
    host.call(3, &[Place::Memory(sgpr)]);
    host.leave();
    begin(&mut *host, String::new());

    let code = host.finish().unwrap().0;
    // A breakpoint after each operation tells where its instructions end.
    let (separator, mnemonic): (&[u8], _) =
        if flags[0].contains("x86") { (&[0xcc], "int3") } else { (&[0, 0, 0x20, 0xd4], "brk") };
    let bytes = starts.windows(2).flat_map(|pair| code[pair[0].1..pair[1].1].iter().chain(separator));
    let mut llvm = Command::new("llvm-mc-22")
        .arg("--disassemble")
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    llvm.stdin
        .take()
        .unwrap()
        .write_all(bytes.map(|byte| format!("{byte} ")).collect::<String>().as_bytes())
        .unwrap();
    let output = llvm.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");

    let text = String::from_utf8(output.stdout).unwrap();
    let lines = text.lines().map(|line| {
        line.split(" # ")
            .next()
            .unwrap()
            .split("//")
            .next()
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    });
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with(['.', '#'])).collect();
    let mut listing = String::new();
    for ((name, _), instructions) in starts.iter().zip(lines.split(|line| line.starts_with(mnemonic))) {
        writeln!(listing, "{name}: {}", instructions.join("; ")).unwrap();
    }
    listing.trim_end_matches([':', ' ', '\n']).to_owned()
}

#[test]
fn llvm_reads_the_instructions_that_were_meant() {
    let intel = ["--triple=x86_64", "--output-asm-variant=1"];
    insta::assert_snapshot!("avx2", listing(Box::new(X86::new(false)), &intel));
    insta::assert_snapshot!("avx512", listing(Box::new(X86::new(true)), &intel));
    insta::assert_snapshot!("neon", listing(Box::new(Neon::new(false)), &["--triple=aarch64"]));
}
