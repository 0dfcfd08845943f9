//! A timeline of waves, in the JSON trace format that Perfetto opens.

use std::collections::BTreeSet;

use amdemu::{Performance, Profile, Span};
use serde_json::{Value, json};

/// A process for each multiprocessor, and a thread for each wave slot, in which stalls nest inside waves.
pub fn trace(performance: &Performance, profile: &Profile) -> String {
    // Perfetto keeps whole nanoseconds. Rounding both ends of a span keeps spans nested.
    let nanoseconds = |cycles: u64| (cycles as f64 * 1e3 / f64::from(performance.clock_mhz)).round();
    let ids = |span: &Span| {
        (span.multiprocessor + 1, 1000 * (span.multiprocessor + 1) + 100 * span.simd + span.slot)
    };
    let tracks: BTreeSet<_> = profile.timeline.iter().map(|it| (ids(it), it.simd, it.slot)).collect();
    let processes: BTreeSet<_> = tracks.iter().map(|((pid, _), ..)| *pid).collect();
    // Perfetto sorts tracks by name.
    let process = |pid: u32| json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": format!("multiprocessor {:03}", pid - 1) } });
    let thread = |((pid, tid), simd, slot): ((u32, u32), u32, u32)| {
        let name = format!("SIMD {simd} slot {slot:02}");
        json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } })
    };
    let slice = |span: &Span| {
        let ((pid, tid), start, end) =
            (ids(span), nanoseconds(span.start), nanoseconds(span.start + span.cycles));
        let spot = profile.instructions.binary_search_by_key(&span.pc, |spot| spot.pc).ok();
        let (name, args) = match &span.stall {
            None => {
                (format!("workgroup {} wave {}", span.workgroup, span.wave), json!({ "cycles": span.cycles }))
            }
            Some(cause) => {
                let text = spot.map(|at| &profile.instructions[at].instruction);
                (
                    cause.clone(),
                    json!({ "cycles": span.cycles, "address": format!("{:#x}", span.pc), "instruction": text }),
                )
            }
        };
        json!({ "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start / 1e3, "dur": (end - start) / 1e3, "args": args })
    };
    let mut spans: Vec<_> = profile.timeline.iter().collect();
    spans.sort_by_key(|span| (span.start, span.stall.is_some()));
    let events = processes.into_iter().map(process).chain(tracks.into_iter().map(thread));
    let events: Vec<_> =
        events.chain(spans.into_iter().map(slice)).map(|event: Value| event.to_string()).collect();
    format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
}
