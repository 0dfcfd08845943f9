//! From a run's IR to instructions: its stages, its loops over strips, and its jumps.

use super::allocate::Allocator;
use super::schedule::schedule;
use crate::host::{Assembler, Label, Place};
use crate::ir::{Binary, Class, Condition, Count, Float, Op, STRIPS, Shift, Test, Value};
use crate::layout::field;
use crate::lower::Run;

/// The code that leads to an exit. It is put apart from the code that runs.
pub(super) struct Stub {
    pub label: Label,
    pub exit: u32,
    /// A base address and two vectors of addresses, if it has them.
    pub report: [Place; 3],
}

/// Where a branch leads. A jump back goes to `turn` instead when the wave's turn is over.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub label: Label,
    pub turn: Option<Label>,
}

/// The lanes that the strips of a run cover.
#[derive(Clone, Copy)]
pub(super) struct Cover {
    pub lanes: usize,
    /// The strips in each pass of the loop.
    pub ways: usize,
    /// Where EXEC is, unless every lane is active.
    pub exec: Option<Place>,
}

pub(super) const fn wide(test: Test) -> Condition {
    Condition::Scalars { test, is_wide: true }
}

pub(super) fn wide_operation(host: &mut dyn Assembler, op: Binary, to: u8, a: Place, b: Place) {
    host.operation(Op::Scalar { op, is_wide: true }, to, &[a, b]);
}

/// `None` if the run needs more of the frame than there is.
pub(super) fn emit(
    host: &mut dyn Assembler,
    run: &Run,
    cover: Cover,
    target: Option<Target>,
    stubs: &mut Vec<Stub>,
) -> Option<()> {
    let order = schedule(run);
    let (mut allocator, mut position) = (Allocator::new(host, &run.graph, &order), 0);
    for nodes in order.chunk_by(|a, b| a.0 == b.0) {
        let stage = nodes[0].0;
        allocator.begin_stage(position + nodes.len());
        for &(_, value) in nodes.iter().filter(|(_, value)| run.graph[*value].op == Op::Collect) {
            let home = allocator.new_home(value);
            allocator.host.copy(Class::Scalar, Place::Memory(home), Place::Constant(0));
        }
        let cover = if stage == STRIPS { cover } else { Cover { ways: 1, ..cover } };
        let labels = (stage % 2 == 1).then(|| begin_loop(allocator.host, cover));
        for &(_, value) in nodes {
            node(&mut allocator, run, position, value, target, stubs)?;
            allocator.finish(value);
            position += 1;
        }
        if let Some(labels) = labels {
            end_loop(allocator.host, cover, labels);
        }
    }
    allocator.fits().then_some(())
}

/// Returns the labels of the loop's start and end. Strips with no active lane are skipped.
fn begin_loop(host: &mut dyn Assembler, cover: Cover) -> [Label; 2] {
    let ([start, end], reserved) = ([host.new_label(), host.new_label()], host.reserved());
    let (lane, left) = (Place::Register(reserved.lane), Place::Register(reserved.lanes_left));
    match cover.exec {
        None => {
            host.copy(Class::Scalar, lane, Place::Constant(0));
            host.bind(start);
        }
        Some(exec) => {
            host.copy(Class::Scalar, left, exec);
            host.jump_if(wide(Test::Equal), true, [left, Place::Constant(0)], end);
            host.bind(start);
            host.operation(Op::Count { of: Count::TrailingZeros, is_wide: true }, reserved.lane, &[left]);
            let first = Place::Constant(!(host.shape().lanes as u64 - 1));
            wide_operation(host, Binary::And, reserved.lane, lane, first);
        }
    }
    [start, end]
}

fn end_loop(host: &mut dyn Assembler, cover: Cover, [start, end]: [Label; 2]) {
    let (reserved, strip) = (host.reserved(), (cover.ways * host.shape().lanes) as u64);
    let (lane, left) = (Place::Register(reserved.lane), Place::Register(reserved.lanes_left));
    if cover.exec.is_some() {
        let later = host.registers(Class::Scalar).trailing_zeros() as u8;
        wide_operation(host, Binary::Shift(Shift::Left), later, Place::Constant(u64::MAX << strip), lane);
        wide_operation(host, Binary::And, reserved.lanes_left, left, Place::Register(later));
        host.jump_if(wide(Test::NotEqual), true, [left, Place::Constant(0)], start);
    } else if strip < cover.lanes as u64 {
        wide_operation(host, Binary::Add, reserved.lane, lane, Place::Constant(strip));
        host.jump_if(wide(Test::Below), true, [lane, Place::Constant(cover.lanes as u64)], start);
    }
    host.bind(end);
}

fn node(
    allocator: &mut Allocator<'_>,
    run: &Run,
    position: usize,
    value: Value,
    target: Option<Target>,
    stubs: &mut Vec<Stub>,
) -> Option<()> {
    let node = &run.graph[value];
    match node.op {
        Op::Write(memory) => allocator.vacate(position, memory),
        Op::Call(_) => allocator.spill_all(),
        _ => {}
    }
    let loaded = match node.op {
        Op::Call(_) => 0,
        Op::Guard { .. } => 2,
        _ => node.operands.len(),
    };
    let places = allocator.operands(position, value, loaded);
    let given = &places[..node.operands.iter().rposition(|&it| it != Value::NONE).map_or(0, |last| last + 1)];
    allocator.release(position, value);
    match node.op {
        Op::Write(memory) => {
            allocator.host.copy(run.graph[node.operands[0]].op.class()?, Place::Memory(memory), places[0]);
            allocator.written(node.operands[0], memory);
        }
        Op::Collect => {
            let Place::Memory(home) = allocator.place(value) else { return None };
            allocator.host.merge(home, places[0]);
        }
        Op::Call(number) => allocator.host.call(number, given),
        Op::Guard { condition, exit } => {
            let label = allocator.host.new_label();
            allocator.host.jump_if(condition, false, [places[0], places[1]], label);
            stubs.push(Stub { label, exit, report: [places[2], places[3], places[4]] });
        }
        Op::Branch(condition) => branch(allocator.host, condition, [places[0], places[1]], target?),
        op if op.class().is_none() => allocator.host.operation(op, 0, given),
        op => {
            // Hosts' FMAs replace their addend.
            let first = if matches!(op, Op::Float(Float::Fma { .. }, _)) { places[2] } else { Place::None };
            let to = allocator.result(value, [first].into_iter().chain(places));
            allocator.host.operation(op, to, given);
        }
    }
    Some(())
}

fn branch(host: &mut dyn Assembler, condition: Condition, operands: [Place; 2], target: Target) {
    let is_certain = matches!(operands, [Place::Constant(_), Place::Constant(_)]);
    let Some(turn) = target.turn else {
        return if is_certain {
            host.jump(target.label)
        } else {
            host.jump_if(condition, true, operands, target.label)
        };
    };
    let (past, budget) = (host.new_label(), Place::Register(host.reserved().budget));
    if !is_certain {
        host.jump_if(condition, false, operands, past);
    }
    host.jump_if(wide(Test::Less), true, [Place::Memory(field!(due)), budget], target.label);
    host.jump(turn);
    host.bind(past);
}
