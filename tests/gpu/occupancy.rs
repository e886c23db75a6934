//! The occupancy that `analyze` works out, against the driver's.

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

use crate::device;
use crate::support::{Project, items, text};

pub fn analyze_agrees_with_the_driver() {
    let project = Project::on_gpu();
    project.copy("code");
    let mut checked = 0;
    for source in ["demands", "slow", "sound"] {
        device::tool(
            &project,
            "nvcc",
            &format!("-cubin -arch={} {source}.cu -o k.cubin", device::arch()),
        );
        let module = device::load(&project.read("k.cubin")).unwrap();
        for (block, shared) in [
            (32, 0),
            (64, 7000),
            (96, 0),
            (160, 100),
            (256, 15_000),
            (700, 0),
            (1024, 9000),
        ] {
            let result = project.json(
                &format!("analyze k.cubin --block {block} --shared {shared}"),
                0,
            );
            for own in items(&result, "functions")
                .iter()
                .filter(|own| own["kernel"] == true)
            {
                let kernel = module.load_function(text(own, "name")).unwrap();
                kernel
                    .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
                    .unwrap();
                let blocks = kernel.occupancy_max_active_blocks_per_multiprocessor(
                    block,
                    shared as usize,
                    None,
                );
                assert_eq!(
                    own["occupancy"]["blocks"],
                    blocks.unwrap(),
                    "{} {block} {shared}",
                    own["name"]
                );
                checked += 1;
            }
        }
    }
    println!("{checked} launches agree");
    assert!(checked > 200);
}
