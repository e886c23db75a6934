//! Reports a kernel's occupancy.

use crate::engine::analysis::{AssumedLaunch, FunctionAnalysis};
use crate::listing::{TextPage, TextRole};
use crate::model::occupancy::KernelOccupancy;
use crate::model::text;

pub(super) fn report(page: &mut TextPage, analysis: &FunctionAnalysis, launch: AssumedLaunch) {
    if let Some(occupancy) = analysis.occupancy(launch) {
        describe_occupancy(page, &occupancy);
    }
    occupancy_by_block(page, analysis, launch);
}

fn describe_occupancy(page: &mut TextPage, occupancy: &KernelOccupancy) {
    let block = occupancy.block;
    let limits = text::list(&occupancy.limited_by, 5);
    if occupancy.blocks == 0 {
        let message =
            format!("none: a block of {block} threads cannot launch, limited by {limits}");
        page.field_as(TextRole::Error, "occupancy", &message);
    } else {
        let share = percent(occupancy);
        let blocks = text::count(occupancy.blocks as usize, "block");
        let warps = format!("{} of {} warps", occupancy.warps, occupancy.max_warps);
        let message = format!("{share}: {blocks} of {block} threads, {warps}; limited by {limits}");
        page.field("occupancy", message);
    }
    let registers = occupancy
        .registers_to_gain
        .map(|less| text::count(less as usize, "register"));
    let shared = occupancy
        .shared_to_gain
        .map(|less| format!("{less} B of shared memory"));
    let savings = text::list(registers.into_iter().chain(shared), 2);
    if !savings.is_empty() {
        page.field_as(
            TextRole::Good,
            "",
            &format!("{savings} less would gain a block"),
        );
    }
}

fn percent(occupancy: &KernelOccupancy) -> String {
    text::percent(occupancy.warps.into(), occupancy.max_warps.into())
}

fn occupancy_by_block(page: &mut TextPage, analysis: &FunctionAnalysis, mut launch: AssumedLaunch) {
    let mut shares = Vec::new();
    for block in [64, 128, 256, 512, 1024] {
        launch.block = Some(block);
        if let Some(occupancy) = analysis.occupancy(launch).filter(|it| it.blocks > 0) {
            shares.push(format!("{block}: {}", percent(&occupancy)));
        }
    }
    page.field("by block size", shares.join("   "));
}
