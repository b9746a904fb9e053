#include "src/roll_call.hpp"

#include <algorithm>

#include "src/text.hpp"

namespace weft {

namespace {

constexpr std::size_t most_names = 4;
constexpr std::size_t most_runs = 8;
constexpr std::size_t most_lines = 8;

/// Ranks that do the same.
struct Line {
  std::string doing;
  std::uint32_t signature;
  bool waits;
  RankMask ranks{};
  RankMask awaited{};
};

/// As in "ranks 0-2, 5".
std::string numbers_of(const RankMask& mask) {
  const std::vector<int> ranks = ranks_in(mask);
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0, runs = 0; first < ranks.size(); ++runs) {
    if (runs == most_runs) return concat(text, " and ", ranks.size() - first, " more");
    std::size_t end = first + 1;
    while (end < ranks.size() && ranks[end] == ranks[end - 1] + 1) ++end;
    text += concat(first > 0 ? ", " : "", ranks[first]);
    if (end > first + 1) text += concat('-', ranks[end - 1]);
    first = end;
  }
  return text;
}

bool waits(const Answer& answer) { return answer.report.activity.kind != Activity::nothing; }

/// A host call waits for those that have yet to begin it.
RankMask awaited_by(const Answer& answer, const Answers& answers) {
  const Activity& activity = answer.report.activity;
  RankMask awaited = activity.awaited;
  if (activity.kind != Activity::host_call) return awaited;
  for (const auto& [rank, other] : answers) {
    awaited[rank] = other.report.activity.host_calls < activity.host_calls;
  }
  return awaited;
}

std::string doing(const Answer& answer) {
  if (answer.outcome == Answer::gone) return "dead, or gone";
  if (answer.outcome == Answer::silent) return "no answer; frozen, or out of reach";
  const std::string call = answer.report.activity.call.str();
  if (waits(answer)) return "in " + call;
  return call.empty() ? "no call yet" : "last called " + call;
}

std::vector<Line> lines_of(const Answers& answers) {
  std::vector<Line> lines;
  for (const auto& [rank, answer] : answers) {
    const Line own{doing(answer), answer.report.activity.signature, waits(answer)};
    const auto found = std::ranges::find_if(lines, [&](const Line& line) {
      return line.doing == own.doing && line.signature == own.signature;
    });
    Line& line = found != lines.end() ? *found : lines.emplace_back(own);
    line.ranks.set(rank);
    line.awaited |= awaited_by(answer, answers);
  }
  return lines;
}

}  // namespace

std::string names_of(const RankMask& ranks, const Namer& name) {
  RankMask rest = ranks;
  std::string text;
  for (const int rank : ranks_in(ranks)) {
    if (!text.empty()) text += " and ";
    if (ranks.count() - rest.count() == most_names) return text + numbers_of(rest);
    text += name(rank);
    rest.reset(rank);
  }
  return text;
}

RankMask holding_up(int rank, const Answers& answers) {
  RankMask reached;
  RankMask roots;
  std::vector<int> open{rank};
  for (reached.set(rank); !open.empty();) {
    const int next = open.back();
    open.pop_back();
    roots[next] = next != rank && !waits(answers.at(next));
    const RankMask fresh = awaited_by(answers.at(next), answers) & ~reached;
    reached |= fresh;
    for (const int peer : ranks_in(fresh)) open.push_back(peer);
  }
  return roots.any() ? roots : awaited_by(answers.at(rank), answers);
}

std::string side_by_side(const Answers& answers, const Namer& name) {
  const std::vector<Line> lines = lines_of(answers);
  std::string text;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    if (line - lines.begin() == most_lines) return concat(text, "\n  and others");
    const bool in_full = !line->waits && line->ranks.count() == 1;
    text += concat("\n  ", in_full ? names_of(line->ranks, name) : numbers_of(line->ranks), ": ",
                   line->doing);
    if (std::ranges::count(lines.begin(), line, line->doing, &Line::doing) > 0) {
      text += " with another plan";
    }
    const RankMask others = line->awaited & ~line->ranks;
    if (line->awaited.any())
      text += ", waiting for " + (others.any() ? numbers_of(others) : "each other");
  }
  return text;
}

}  // namespace weft
