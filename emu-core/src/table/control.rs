//! Program flow, waits, messages and the wave's own state.

use super::Action::{Barrier, Branch, End, Nothing, Special, Unsupported, Wait};
use super::Format::{Sop1, Sop2, Sopc, Sopk, Sopp, Vop1, Vop2};
use super::{Action, Class, Condition, Flags, NO, Row, WaitFor};
use crate::Type::{self, U32, U64};
use crate::exec::{Handler, control, hwreg};

fn special(handler: crate::exec::HandlerFn) -> Action {
    Special(Handler(handler))
}

pub(super) fn add_rows(table: &mut Vec<Row>) {
    add_branches(table);
    add_waits_and_hints(table);
    add_state_changes(table);
}

fn add_branches(table: &mut Vec<Row>) {
    for (name, number, condition, flags) in [
        ("s_branch", 2, Condition::Always, Flags::ENDS_BLOCK),
        ("s_cbranch_scc0", 4, Condition::Scc0, Flags::READS_SCC),
        ("s_cbranch_scc1", 5, Condition::Scc1, Flags::READS_SCC),
        ("s_cbranch_vccz", 6, Condition::Vccz, Flags::READS_VCC),
        ("s_cbranch_vccnz", 7, Condition::Vccnz, Flags::READS_VCC),
        ("s_cbranch_execz", 8, Condition::Execz, Flags::READS_EXEC),
        ("s_cbranch_execnz", 9, Condition::Execnz, Flags::READS_EXEC),
        ("s_cbranch_cdbgsys", 23, Condition::Never, Flags::empty()),
        ("s_cbranch_cdbguser", 24, Condition::Never, Flags::empty()),
        ("s_cbranch_cdbgsys_or_user", 25, Condition::Never, Flags::empty()),
        ("s_cbranch_cdbgsys_and_user", 26, Condition::Never, Flags::empty()),
    ] {
        table.push(
            Row::new(name, Sopp, [number; 2], Class::Branch, Branch(condition)).with(flags | Flags::LABEL),
        );
    }
    let branch = |name, format, numbers, action| Row::new(name, format, numbers, Class::Branch, action);
    let exec = Flags::READS_EXEC | Flags::WRITES_EXEC;
    table.extend([
        Row::new("s_getpc_b64", Sop1, [28, 31], Class::Salu, Action::ReadPc).typed(U64, &[]),
        branch("s_setpc_b64", Sop1, [29, 32], special(control::call))
            .typed(Type::None, &[U64])
            .with(Flags::ENDS_BLOCK),
        branch("s_swappc_b64", Sop1, [30, 33], special(control::call)).typed(U64, &[U64]),
        branch("s_call_b64", Sopk, [21, 22], special(control::call)).typed(U64, &[]).with(Flags::LABEL),
        branch("s_cbranch_g_fork", Sop2, [41, NO], special(control::fork))
            .typed(Type::None, &[U64, U64])
            .with(exec),
        branch("s_cbranch_i_fork", Sopk, [16, NO], special(control::fork))
            .typed(Type::None, &[U64])
            .with(exec | Flags::LABEL),
        branch("s_cbranch_join", Sop1, [46, NO], special(control::join)).typed(Type::None, &[U32]).with(exec),
        branch("s_subvector_loop_begin", Sopk, [NO, 27], special(control::subvector_begin))
            .typed(U32, &[U32])
            .with(exec | Flags::LABEL),
        branch("s_subvector_loop_end", Sopk, [NO, 28], special(control::subvector_end))
            .typed(U32, &[U32])
            .with(exec | Flags::LABEL),
        branch("s_rfe_b64", Sop1, [31, 34], Unsupported).typed(Type::None, &[U64]).with(Flags::ENDS_BLOCK),
        branch("s_rfe_restore_b64", Sop2, [43, NO], Unsupported)
            .typed(Type::None, &[U64, U32])
            .with(Flags::ENDS_BLOCK),
        branch("s_trap", Sopp, [18, 18], special(control::trap)),
    ]);
    for (name, format, numbers, action) in [
        ("s_endpgm", Sopp, [1, 1], End),
        ("s_endpgm_saved", Sopp, [27, 27], Unsupported),
        ("s_endpgm_ordered_ps_done", Sopp, [30, 30], Unsupported),
        ("s_code_end", Sopp, [NO, 31], special(control::illegal)),
        ("v_illegal", Vop2, [NO, 0], special(control::illegal)),
    ] {
        table.push(
            Row::new(name, format, numbers, Class::End, action).with(Flags::ENDS_BLOCK | Flags::SHORT_ONLY),
        );
    }
}

fn add_waits_and_hints(table: &mut Vec<Row>) {
    for (name, numbers, class, action) in [
        ("s_nop", [0, 0], Class::Nop, Nothing),
        ("s_wakeup", [3, 3], Class::Internal, Nothing),
        ("s_barrier", [10, 10], Class::Barrier, Barrier),
        ("s_setkill", [11, 11], Class::Internal, Unsupported),
        ("s_waitcnt", [12, 12], Class::Wait, Wait(WaitFor::Packed)),
        ("s_sethalt", [13, 13], Class::Internal, Unsupported),
        ("s_sleep", [14, 14], Class::Sleep, special(control::sleep)),
        ("s_setprio", [15, 15], Class::Internal, special(hwreg::set_priority)),
        ("s_sendmsghalt", [17, 17], Class::Message, Unsupported),
        ("s_icache_inv", [19, 19], Class::Internal, Nothing),
        ("s_incperflevel", [20, 20], Class::Internal, Nothing),
        ("s_decperflevel", [21, 21], Class::Internal, Nothing),
        ("s_ttracedata", [22, 22], Class::Internal, Nothing),
        ("s_inst_prefetch", [NO, 32], Class::Internal, Nothing),
        ("s_clause", [NO, 33], Class::Internal, Nothing),
        ("s_wait_idle", [NO, 34], Class::Wait, Wait(WaitFor::Idle)),
        ("s_waitcnt_depctr", [NO, 35], Class::Internal, Nothing),
        ("s_ttracedata_imm", [NO, 40], Class::Internal, Nothing),
    ] {
        table.push(Row::new(name, Sopp, numbers, class, action));
    }
    for (name, number, counter) in [
        ("s_waitcnt_vscnt", 23, WaitFor::Vs),
        ("s_waitcnt_vmcnt", 24, WaitFor::Vm),
        ("s_waitcnt_expcnt", 25, WaitFor::Exp),
        ("s_waitcnt_lgkmcnt", 26, WaitFor::Lgkm),
    ] {
        table.push(Row::new(name, Sopk, [NO, number], Class::Wait, Wait(counter)).typed(Type::None, &[U32]));
    }
    table.extend([
        Row::new("s_sendmsg", Sopp, [16, 16], Class::Message, special(control::send_message))
            .with(Flags::READS_M0),
        Row::new("s_version", Sopk, [NO, 1], Class::Internal, Nothing),
        Row::new("v_nop", Vop1, [0, 0], Class::Valu, Nothing),
        Row::new("v_clrexcp", Vop1, [53, 65], Class::Valu, Nothing),
        Row::new("v_pipeflush", Vop1, [NO, 27], Class::Valu, Nothing),
    ]);
}

fn add_state_changes(table: &mut Vec<Row>) {
    let row = |name, format, numbers, handler| Row::new(name, format, numbers, Class::Salu, special(handler));
    let m0 = Flags::READS_M0 | Flags::WRITES_M0;
    table.extend([
        row("s_getreg_b32", Sopk, [17, 18], hwreg::get).typed(U32, &[]).with(Flags::HWREG),
        row("s_setreg_b32", Sopk, [18, 19], hwreg::set).typed(Type::None, &[U32]).with(Flags::HWREG),
        row("s_setreg_imm32_b32", Sopk, [20, 21], hwreg::set)
            .typed(Type::None, &[U32])
            .with(Flags::HWREG | Flags::LITERAL_LAST),
        row("s_round_mode", Sopp, [NO, 36], hwreg::set_round_mode),
        row("s_denorm_mode", Sopp, [NO, 37], hwreg::set_denorm_mode),
        row("s_setvskip", Sopc, [16, NO], hwreg::set_vskip).typed(Type::None, &[U32, U32]),
        row("s_set_gpr_idx_on", Sopc, [17, NO], hwreg::gpr_idx_on).typed(Type::None, &[U32]).with(m0),
        row("s_set_gpr_idx_idx", Sop1, [50, NO], hwreg::gpr_idx_idx).typed(Type::None, &[U32]).with(m0),
        row("s_set_gpr_idx_mode", Sopp, [29, NO], hwreg::gpr_idx_mode).with(m0),
        row("s_set_gpr_idx_off", Sopp, [28, NO], hwreg::gpr_idx_off),
    ]);
}
