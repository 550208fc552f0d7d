#include "job/collectives/collective.hpp"

namespace adverb::job {
namespace {

// Up to this many bytes from all the members together, one step in which everybody reads
// everything beats two in which they share the work.
constexpr size_t kWholeBytes = 4096;

// Calls visit(offset, length) for each piece, and once even if there are no bytes.
template <typename Visit>
void for_each_piece(size_t bytes, size_t piece, Visit visit) {
  size_t offset = 0;
  do {
    visit(offset, std::min(piece, bytes - offset));
  } while ((offset += piece) < bytes);
}

}  // namespace

// Whoever posts last finds the step complete, so it is there to wake the others.
void Collective::step(Board::Data data) {
  const std::span<const int> members = board_.members();
  if (members.size() == 1) return;
  board_.post(purpose_.packed(), data);
  for (size_t member = 0; member < members.size(); ++member) {
    if (member == board_.own_index()) continue;
    runtime_.watch(members[member], [&] { return board_.has_posted(member); });
    if (board_.purpose(member) != purpose_.packed()) [[unlikely]] {
      disagree(members[member], Purpose::unpack(board_.purpose(member)).describe());
    }
  }
  board_.ring_all();
}

void Collective::reduce_within(ConstBytes input, Bytes output, const Reduction& reduction) {
  const size_t members = board_.members().size();
  if (members == 1) return copy_into(input, output.data());
  if (input.size() <= Board::kShortBytes || input.size() * members <= kWholeBytes) {
    return reduce_whole(input, output, reduction);
  }
  const size_t piece = Board::kSlotBytes / reduction.element_bytes * reduction.element_bytes;
  for_each_piece(input.size(), piece, [&](size_t offset, size_t length) {
    const auto reduce =
        length <= Board::kShortBytes ? &Collective::reduce_whole : &Collective::reduce_by_slices;
    (this->*reduce)(input.subspan(offset, length), output.subspan(offset, length), reduction);
  });
}

void Collective::reduce_whole(ConstBytes input, Bytes output, const Reduction& reduction) {
  copy_into(input, board_.next_data(input.size()));
  step();
  alignas(16) std::byte result[kWholeBytes / 2];  // Since `output` may be `input`.
  fold(result, input, 0, input.size(), reduction);
  copy_into({result, input.size()}, output.data());
}

// Each member combines one slice of everybody's elements, and then collects the other slices.
// A result overwrites one of its first two operands, whose cache lines that member has just
// fetched.
void Collective::reduce_by_slices(ConstBytes input, Bytes output, const Reduction& reduction) {
  const size_t bytes = input.size();
  const size_t members = board_.members().size();
  const auto start_of = [&, count = bytes / reduction.element_bytes](size_t member) {
    return count * member / members * reduction.element_bytes;
  };
  const size_t start = start_of(board_.own_index());
  const size_t end = start_of(board_.own_index() + 1);

  copy_into(input.first(start), board_.next_data(bytes));
  copy_into(input.subspan(end), board_.next_data(bytes) + end);
  step();

  const auto result_of = [&](size_t member) {
    return board_.data(member == 0 ? 1 : 0, bytes) + start_of(member);
  };
  std::byte* const result = result_of(board_.own_index());
  fold(result, input.subspan(start, end - start), start, bytes, reduction);
  copy_into({result, end - start}, output.data() + start);
  step(Board::Data::kKept);

  for (size_t member = 0; member < members; ++member) {
    if (member == board_.own_index()) continue;
    const size_t offset = start_of(member);
    copy_into({result_of(member), start_of(member + 1) - offset}, output.data() + offset);
  }
}

// Combines `own` with the same bytes of what the others posted, always in the order of the ranks.
void Collective::fold(std::byte* result, ConstBytes own, size_t offset, size_t posted_bytes,
                      const Reduction& reduction) {
  const auto operand = [&](size_t member) {
    return member == board_.own_index() ? own.data() : board_.data(member, posted_bytes) + offset;
  };
  const size_t count = own.size() / reduction.element_bytes;
  for (size_t member = 1; member < board_.members().size(); ++member) {
    reduction.combine(result, member == 1 ? operand(0) : result, operand(member), count);
  }
}

void Collective::broadcast_within(size_t root, Bytes data) {
  if (board_.members().size() == 1) return;
  const bool is_root = board_.own_index() == root;
  for_each_piece(data.size(), Board::kSlotBytes, [&](size_t offset, size_t length) {
    if (is_root) copy_into(data.subspan(offset, length), board_.next_data(length));
    step();
    if (!is_root) copy_into({board_.data(root, length), length}, data.data() + offset);
  });
}

void Collective::gather_within(ConstBytes input, Bytes output) {
  const size_t members = board_.members().size();
  copy_into(input, output.data() + board_.own_index() * input.size());
  if (members == 1) return;
  const ConstBytes own = output.subspan(board_.own_index() * input.size(), input.size());
  for_each_piece(own.size(), Board::kSlotBytes, [&](size_t offset, size_t length) {
    copy_into(own.subspan(offset, length), board_.next_data(length));
    step();
    for (size_t member = 0; member < members; ++member) {
      if (member == board_.own_index()) continue;
      copy_into({board_.data(member, length), length},
                output.data() + member * own.size() + offset);
    }
  });
}

}  // namespace adverb::job
