#pragma once

#include "kernels/cuda/ptx.cuh"
#include "kernels/cuda/stages.h"

namespace assay::cuda {

// The units of one or two matrices. Those of the second are numbered on from the first's.
struct Units {
  const std::byte* bases[2];
  int first_count, count;

  ASSAY_DEVICE const std::byte* At(int unit, int unit_bytes) const {
    return (unit < first_count ? bases[0] : bases[1]) + unit * unit_bytes;
  }
};

// Some strips of one product, for one route. A block does it alone.
struct Task {
  const Job* job;
  int route;  // The first row of the output.
  int first_strip, rows;
  int first_units, units;

  ASSAY_DEVICE Task(const ChainArguments& chain, const Stage& stage, int number)
      : job(&chain.jobs[stage.first_job]), route(stage.by_route_tasks.Quotient(number)) {
    number -= route * stage.route_tasks;
    while (number >= job->end_task) ++job;
    first_strip = (number - job->first_task) * job->task_strips;
    rows = min(job->task_strips * kStripRows,
               job->product.first.matrix.rows - first_strip * kStripRows);
    first_units = (rows + kStripRows - 1U) / kStripRows * stage.spans;
    units = job->product.paired ? 2 * first_units : first_units;
  }

  // These two are those of ProjectionInput, without its divisions.
  ASSAY_DEVICE const float* Row(const Stage& stage) const {
    const ProjectionInput& input = stage.op.input;
    return input.values +
           int64_t{input.routes.own_inputs ? route : stage.by_slots.Quotient(route)} * input.stride;
  }
  ASSAY_DEVICE int Member(const Stage& stage) const {
    const Routes& routes = stage.op.input.routes;
    if (routes.members == nullptr) return route - stage.by_slots.Quotient(route) * routes.slots;
    return Uniform(routes.members[route]);
  }

  ASSAY_DEVICE bool Has(int member) const {
    return member >= 0 && member < job->product.first.matrix.members;
  }

  ASSAY_DEVICE Units UnitsOf(const Stage& stage, int member) const {
    const int64_t start =
        member * job->member_bytes + int64_t{first_strip} * stage.spans * job->unit_bytes;
    return {{job->product.first.matrix.packed + start,
             job->product.second.matrix.packed + start - first_units * job->unit_bytes},
            first_units,
            units};
  }
};

}  // namespace assay::cuda
