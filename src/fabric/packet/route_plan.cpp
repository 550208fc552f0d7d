#include "fabric/packet/route_plan.hpp"

#include <algorithm>
#include <set>

#include "fabric/text.hpp"
#include "fabric/topology/dependencies.hpp"
#include "fabric/topology/detours.hpp"
#include "fabric/topology/engine_router.hpp"
#include "fabric/topology/shortest_paths.hpp"

namespace adverb::fabric {
namespace {

// The most that a shape's own routes use.
constexpr uint32_t kOwnLanes = 2;

bool breaks_routes(const Topology& topology, const std::vector<bool>& failed) {
  for (ChannelId id = 0; id < failed.size(); ++id) {
    const Channel& channel = topology.channels()[id];
    if (failed[id] && !topology.is_host(channel.from) && !topology.is_host(channel.to)) return true;
  }
  return false;
}

class Planner {
 public:
  Planner(const Scenario& scenario, const std::vector<Connection>& connections)
      : topology_(*scenario.topology),
        connections_(connections),
        own_(scenario.is_fpga() && !topology_.torus.empty() ? make_engine_router(topology_)
                                                            : topology_.router) {
    for (const Connection& connection : connections) {
      plan_.service_levels = std::max<uint32_t>(plan_.service_levels, connection.service_level + 1);
    }
    if (scenario.is_fpga()) {
      plan_.response_levels_from = plan_.service_levels;
      plan_.service_levels *= 2;
    }
  }

  void add_period(Picoseconds start, const std::vector<bool>& failed) {
    if (own_ && !breaks_routes(topology_, failed)) {
      if (plan_.periods.empty()) insist_on(start, own_);
      return;
    }
    const std::shared_ptr<const Router> shortest = route_shortest_paths(topology_, failed);
    // Each lane brings buffers that the whole fabric lacked, so detours share lanes if they can.
    for (uint32_t lane = 0; own_ && lane <= kOwnLanes; ++lane) {
      auto router = route_with_detours(topology_, failed, own_, shortest, lane);
      const std::optional<uint32_t> lanes = lanes_without_deadlock(*router);
      if (lanes && fits(*lanes)) return adopt(start, std::move(router), *lanes);
    }
    plan_.left_own_routes = own_ != nullptr;
    insist_on(start, shortest);
  }

  RoutePlan take_plan() { return std::move(plan_); }

 private:
  std::optional<uint32_t> lanes_without_deadlock(const Router& router) const {
    Dependencies dependencies(topology_, router);
    for (const Connection& connection : connections_) {
      dependencies.add_route(connection.requester, connection.responder);
      dependencies.add_route(connection.responder, connection.requester);
    }
    return dependencies.has_circle() ? std::nullopt : std::optional(dependencies.lanes());
  }

  bool fits(uint32_t lanes) const { return lanes * plan_.service_levels <= kMaxLanes; }

  void insist_on(Picoseconds start, std::shared_ptr<const Router> router) {
    const std::optional<uint32_t> lanes = lanes_without_deadlock(*router);
    if (!lanes) throw std::logic_error("the routes could deadlock");
    if (*lanes > kMaxLanes) {
      refuse("routes free of deadlock need more than {} virtual lanes here", kMaxLanes);
    }
    if (!fits(*lanes)) {
      refuse("{} service levels of {} virtual lanes each are past the limit of {} lanes",
             plan_.service_levels, *lanes, kMaxLanes);
    }
    adopt(start, std::move(router), *lanes);
  }

  void adopt(Picoseconds start, std::shared_ptr<const Router> router, uint32_t lanes) {
    plan_.lanes_per_level = std::max(plan_.lanes_per_level, lanes);
    plan_.periods.push_back({start, std::move(router)});
  }

  const Topology& topology_;
  const std::vector<Connection>& connections_;
  std::shared_ptr<const Router> own_;  // Null for a file.
  RoutePlan plan_;
};

}  // namespace

RoutePlan plan_routes(const Scenario& scenario, const std::vector<Connection>& connections) {
  std::set<Picoseconds> changes{Picoseconds{}};
  for (const Failure& failure : scenario.failures) changes.insert(failure.time);

  Planner planner(scenario, connections);
  for (const Picoseconds time : changes) {
    // What fails at time 0 was never there, and the first routes already avoid it.
    planner.add_period(time == Picoseconds{} ? time : time + scenario.reroute_delay,
                       failed_channels(scenario, time));
  }
  return planner.take_plan();
}

}  // namespace adverb::fabric
