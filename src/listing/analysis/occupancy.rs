//! Reports a kernel's occupancy, with what it assumes.

use crate::code::DynamicSharedUse;
use crate::engine::analysis::FunctionAnalysis;
use crate::listing::{TextPage, TextRole};
use crate::model::launch::ShapeOrigin;
use crate::model::occupancy::{self, KernelOccupancy, MAX_PORTABLE_CLUSTER, RESERVED_SHARED};
use crate::model::text;

pub(super) fn report(page: &mut TextPage, analysis: &FunctionAnalysis) {
    let Some(occupancy) = analysis.occupancy() else {
        if analysis.function.kernel {
            let reason = match occupancy::capacity(analysis.arch) {
                Some(_) => "a device link can still change this kernel's resources".to_owned(),
                None => format!("fatscope does not have the limits of {}", analysis.arch),
            };
            page.field("occupancy", format!("unknown: {reason}"));
        }
        return;
    };
    if occupancy.blocks == 0 {
        page.field_as(TextRole::Error, "occupancy", &failure(&occupancy));
    } else {
        page.field("occupancy", figure(&occupancy));
    }
    let registers = occupancy
        .registers_to_gain
        .map(|less| text::count(less as usize, "register"));
    let shared = occupancy
        .shared_to_gain
        .map(|less| format!("{less} B of shared memory"));
    let savings = text::list(registers.into_iter().chain(shared), 2);
    if !savings.is_empty() {
        let advice = format!("saving {savings} would gain a block");
        page.field_as(TextRole::Good, "", &advice);
    }
    page.field("assuming", assumptions(&occupancy, analysis));
    for caveat in caveats(&occupancy, analysis) {
        page.field_as(TextRole::Faint, "", &caveat);
    }
    let demand = &occupancy.demand;
    if demand.is_adjustable() && demand.required_threads.is_none() {
        by_block_size(page, analysis);
    }
}

fn failure(occupancy: &KernelOccupancy) -> String {
    let demand = &occupancy.demand;
    let threads = demand.threads;
    let reason = match (demand.required_threads, demand.max_threads) {
        _ if occupancy.limited_by.contains(&"cluster") => {
            return format!("none: a cluster of {} blocks cannot launch", demand.cluster);
        }
        (Some(required), _) if required != threads => format!("as the kernel requires {required}"),
        (_, Some(most)) if most < threads => format!("as the launch bounds allow {most}"),
        _ => format!("limited by {}", text::list(&occupancy.limited_by, 5)),
    };
    format!("none: a block of {threads} threads cannot launch, {reason}")
}

fn figure(occupancy: &KernelOccupancy) -> String {
    let bound = if occupancy.is_upper_bound() {
        "at most "
    } else {
        ""
    };
    let blocks = text::count(occupancy.blocks as usize, "block");
    format!(
        "{bound}{}: {blocks} of {} threads, {} of {} warps; limited by {}",
        percent(occupancy),
        occupancy.demand.threads,
        occupancy.warps,
        occupancy.max_warps,
        text::list(&occupancy.limited_by, 5)
    )
}

fn assumptions(occupancy: &KernelOccupancy, analysis: &FunctionAnalysis) -> String {
    let origin = match analysis.shapes.origin {
        ShapeOrigin::ThreadIndices => "a guess that --block replaces",
        origin => origin.describe(),
    };
    let mut parts = vec![format!("{} threads, {origin}", occupancy.demand.threads)];
    if let Some(bytes) = analysis.launch.shared {
        parts.push(format!("{bytes} B of dynamic shared memory"));
    }
    parts.push(format!(
        "the largest carve-out, {} KB",
        occupancy.carve_out >> 10
    ));
    parts.join("; ")
}

fn caveats(occupancy: &KernelOccupancy, analysis: &FunctionAnalysis) -> Vec<String> {
    let demand = &occupancy.demand;
    let mut caveats = Vec::new();
    if demand.has_unknown_shared {
        let verb = match analysis.dynamic_shared {
            DynamicSharedUse::Used => "uses",
            _ => "may use",
        };
        caveats.push(format!(
            "it {verb} dynamic shared memory, whose size is unknown: give it with --shared"
        ));
    }
    if analysis.arch.sm >= 90 && analysis.function.resources.shared >= Some(RESERVED_SHARED) {
        caveats.push("its static shared memory includes 1 KB that the system reserves".to_owned());
    }
    if demand.moves_registers {
        caveats.push(
            "setmaxnreg moves registers between its warps, so the count is by design".to_owned(),
        );
    }
    if demand.cluster > 1 && occupancy.blocks > 0 {
        let mut caveat = format!(
            "each cluster of {} blocks must fit in one GPC, which can leave room unused",
            demand.cluster
        );
        if demand.cluster > MAX_PORTABLE_CLUSTER {
            caveat += "; that size needs cudaFuncAttributeNonPortableClusterSizeAllowed";
        }
        caveats.push(caveat);
    }
    caveats
}

fn percent(occupancy: &KernelOccupancy) -> String {
    text::percent(occupancy.warps.into(), occupancy.max_warps.into())
}

fn by_block_size(page: &mut TextPage, analysis: &FunctionAnalysis) {
    let mut shares = Vec::new();
    for block in [64, 128, 256, 512, 1024] {
        if let Some(occupancy) = analysis.occupancy_with(block).filter(|it| it.blocks > 0) {
            shares.push(format!("{block}: {}", percent(&occupancy)));
        }
    }
    page.field("by block size", shares.join("   "));
}
