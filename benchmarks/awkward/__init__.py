"""Seven more workloads, with sizes that fit no tile and loops that are not all a classifier's."""

from benchmarks.awkward import graphs, images, text
from benchmarks.workloads import Workload

AWKWARD: dict[str, Workload] = {
    workload.name: workload
    for workload in (
        images.VAE,
        images.DCGAN,
        text.WORDS,
        graphs.GAT,
        images.DEPTHWISE,
        text.BIRNN,
        text.SAMPLING,
    )
}
