// ParsePipeline. A new stage is a parser and a line in kSyntaxes.
#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/status.h"
#include "hashmesh/pipeline.h"
#include "index_name.h"
#include "stage_settings.h"

namespace hashmesh {
namespace {

using Merkle = v1::MerkleStage;

struct StageText {
  std::string name;
  StageSettings settings;
  bool first;
};

absl::StatusOr<v1::ByteOrder> TakeOrder(StageSettings& settings, std::optional<v1::ByteOrder> fallback) {
  return settings.TakeChoice<v1::ByteOrder>(
      "order", {{"big", v1::BYTE_ORDER_BIG_ENDIAN}, {"little", v1::BYTE_ORDER_LITTLE_ENDIAN}},
      "big (a digest's first byte is the most significant) or little (its last, as in Bitcoin)", fallback);
}

absl::Status ParseHash(StageText& text, v1::Stage& stage) {
  HASHMESH_ASSIGN_OR_RETURN(const v1::Algorithm algorithm, ParseAlgorithm(text.name));
  HASHMESH_ASSIGN_OR_RETURN(const uint32_t iterations, text.settings.TakeNumber("iterations", 1, 1));
  HASHMESH_ASSIGN_OR_RETURN(const bool emit, text.settings.TakeFlag("emit"));
  HASHMESH_ASSIGN_OR_RETURN(const bool linked, text.settings.TakeFlag("linked"));
  stage = HashPipeline(algorithm, iterations).front();
  stage.mutable_hash()->set_emit(emit);
  stage.mutable_hash()->set_linked(linked);
  return absl::OkStatus();
}

// A shorter target could be a small number or the start of a large one, so it is refused.
absl::Status ParseBelow(StageText& text, v1::Stage& stage) {
  constexpr size_t kDigits = 64;
  const std::string wanted = "64 hex digits, the most significant first";
  HASHMESH_ASSIGN_OR_RETURN(const std::string target, text.settings.TakeText("target", wanted));
  const absl::string_view digits = absl::StripPrefix(target, "0x");
  if (digits.size() != kDigits || !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
    return StageSettings::Refuse("target", wanted, target);
  }
  for (size_t i = 0; i < kDigits; i += 2) {
    uint8_t byte = 0;
    std::from_chars(digits.data() + i, digits.data() + i + 2, byte, 16);
    stage.mutable_below()->mutable_target()->push_back(static_cast<char>(byte));
  }
  HASHMESH_ASSIGN_OR_RETURN(const v1::ByteOrder order, TakeOrder(text.settings, std::nullopt));
  stage.mutable_below()->set_order(order);
  return absl::OkStatus();
}

absl::Status ParseDedup(StageText& text, v1::Stage& stage) {
  using Dedup = v1::DedupStage;
  StageSettings& settings = text.settings;
  Dedup& dedup = *stage.mutable_dedup();
  HASHMESH_ASSIGN_OR_RETURN(*dedup.mutable_index(), settings.TakeExactText("index", "the name of an index"));
  HASHMESH_TRY(CheckNameIsText(dedup.index()));
  HASHMESH_ASSIGN_OR_RETURN(
      const Dedup::Mode mode,
      settings.TakeChoice<Dedup::Mode>("mode", {{"add", Dedup::MODE_ADD}, {"check", Dedup::MODE_CHECK}},
                                       "add (new digests go into the index) or check (it is left as it is)"));
  dedup.set_mode(mode);
  if (settings.Has("replay_id")) {
    HASHMESH_ASSIGN_OR_RETURN(*dedup.mutable_replay_id(), settings.TakeExactText("replay_id", "any text"));
  }
  if (!settings.Has("first_position")) return absl::OkStatus();
  HASHMESH_ASSIGN_OR_RETURN(const std::string digits, settings.TakeText("first_position", "a whole number"));
  HASHMESH_ASSIGN_OR_RETURN(const uint64_t position, ParseNumber("first_position", digits, 0, UINT64_MAX));
  dedup.set_first_position(position);
  return absl::OkStatus();
}

// By default it agrees with `sort`, and with how the digests read in hex.
absl::Status ParseSmallest(StageText& text, v1::Stage& stage) {
  HASHMESH_ASSIGN_OR_RETURN(const uint32_t k, text.settings.TakeNumber("k", 1));
  HASHMESH_ASSIGN_OR_RETURN(const v1::ByteOrder order, TakeOrder(text.settings, v1::BYTE_ORDER_BIG_ENDIAN));
  stage.mutable_smallest()->set_k(k);
  stage.mutable_smallest()->set_order(order);
  return absl::OkStatus();
}

absl::Status ParseSort(StageText& /*text*/, v1::Stage& stage) {
  stage.mutable_sort();
  return absl::OkStatus();
}

absl::Status TakeProofs(StageSettings& settings, Merkle& merkle) {
  HASHMESH_ASSIGN_OR_RETURN(const std::string list,
                            settings.TakeText("prove", "all, or positions such as 0,7"));
  merkle.set_prove_all(list == "all");
  if (merkle.prove_all()) return absl::OkStatus();
  for (const absl::string_view item : absl::StrSplit(list, ',')) {
    HASHMESH_ASSIGN_OR_RETURN(const uint64_t position,
                              ParseNumber("a position to prove", std::string(item), 0, UINT64_MAX));
    merkle.add_prove(position);
  }
  return absl::OkStatus();
}

absl::Status ParseMerkle(StageText& text, v1::Stage& stage) {
  StageSettings& settings = text.settings;
  Merkle& merkle = *stage.mutable_merkle();
  HASHMESH_ASSIGN_OR_RETURN(const Merkle::Scheme scheme, settings.TakeChoice<Merkle::Scheme>(
                                                             "scheme",
                                                             {{"bitcoin", Merkle::SCHEME_BITCOIN},
                                                              {"rfc6962", Merkle::SCHEME_RFC6962},
                                                              {"ssz", Merkle::SCHEME_SSZ},
                                                              {"openzeppelin", Merkle::SCHEME_OPENZEPPELIN}},
                                                             "bitcoin, rfc6962, ssz or openzeppelin"));
  merkle.set_scheme(scheme);

  std::optional<Merkle::Leaves> only_choice;
  if (!text.first || scheme == Merkle::SCHEME_SSZ) only_choice = Merkle::LEAVES_HASHES;
  HASHMESH_ASSIGN_OR_RETURN(
      const Merkle::Leaves leaves,
      settings.TakeChoice<Merkle::Leaves>(
          "leaves", {{"data", Merkle::LEAVES_DATA}, {"hashes", Merkle::LEAVES_HASHES}},
          "data (the scheme hashes each message into a leaf) or hashes (each is a leaf's hash already)",
          only_choice));
  merkle.set_leaves(leaves);

  if (settings.Has("depth")) {
    HASHMESH_ASSIGN_OR_RETURN(const uint32_t depth, settings.TakeNumber("depth", 0));
    merkle.set_depth(depth);
  }
  HASHMESH_ASSIGN_OR_RETURN(const bool mix_in_length, settings.TakeFlag("mix_in_length"));
  merkle.set_mix_in_length(mix_in_length);
  return settings.Has("prove") ? TakeProofs(settings, merkle) : absl::OkStatus();
}

struct Syntax {
  const char* name;
  // The setting that may follow the name without its key.
  const char* main_key;
  const char* form;
  absl::Status (*parse)(StageText& text, v1::Stage& stage);
};

constexpr Syntax kHashSyntax = {"", "", " [iterations=N] [emit] [linked]", ParseHash};
constexpr std::array kSyntaxes = {
    Syntax{"below", "target", " TARGET order=big|little", ParseBelow},
    Syntax{"dedup", "index", " INDEX mode=add|check [replay_id=ID] [first_position=N]", ParseDedup},
    Syntax{"smallest", "k", " K [order=big|little]", ParseSmallest},
    Syntax{"sort", "", "", ParseSort},
    Syntax{"merkle", "scheme", " SCHEME [leaves=data|hashes] [depth=N] [mix_in_length] [prove=all|N,N...]",
           ParseMerkle},
};

absl::StatusOr<Syntax> FindSyntax(const std::string& name) {
  const auto* found = std::ranges::find(kSyntaxes, name, &Syntax::name);
  if (found != kSyntaxes.end()) return *found;
  const absl::Status algorithm = ParseAlgorithm(name).status();
  if (algorithm.ok()) return kHashSyntax;
  const auto append_name = [](std::string* out, const Syntax& syntax) { out->append(syntax.name); };
  return Invalid(algorithm.message(), "; the other stages are ", absl::StrJoin(kSyntaxes, ", ", append_name));
}

// Removes the words up to the next `|` from `text`. Quotes of either kind keep spaces and `|` in a word.
absl::StatusOr<std::vector<std::string>> TakeWords(std::string_view& text) {
  std::vector<std::string> words;
  for (bool in_word = false; !text.empty() && text.front() != '|'; text.remove_prefix(1)) {
    const char c = text.front();
    const bool was_in_word = std::exchange(in_word, !absl::ascii_isspace(c));
    if (!in_word) continue;
    if (!was_in_word) words.emplace_back();
    if (c != '"' && c != '\'') {
      words.back() += c;
      continue;
    }
    const size_t end = text.find(c, 1);
    if (end == std::string_view::npos) return Invalid("a quote is not closed");
    words.back() += text.substr(1, end - 1);
    text.remove_prefix(end);
  }
  return words;
}

absl::Status AppendStage(std::string_view& text, Pipeline& pipeline) {
  HASHMESH_ASSIGN_OR_RETURN(const std::vector<std::string> words, TakeWords(text));
  if (words.empty()) return Invalid("it is empty");
  StageText stage_text{.name = absl::AsciiStrToLower(words.front()), .first = pipeline.empty()};
  HASHMESH_ASSIGN_OR_RETURN(const Syntax syntax, FindSyntax(stage_text.name));
  HASHMESH_ASSIGN_OR_RETURN(stage_text.settings,
                            StageSettings::Read(std::span(words).subspan(1), syntax.main_key));

  v1::Stage stage;
  HASHMESH_TRY(syntax.parse(stage_text, stage));
  if (const std::optional<std::string> key = stage_text.settings.Leftover()) {
    return Invalid(stage_text.name, " has no setting '", *key, "'; its form is '", stage_text.name,
                   syntax.form, "', and stages are joined by '|'");
  }
  pipeline.push_back(std::move(stage));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Pipeline> ParsePipeline(std::string_view text) {
  Pipeline pipeline;
  for (;; text.remove_prefix(1)) {
    const absl::Status status = AppendStage(text, pipeline);
    // Stages are named as the daemon names them.
    if (!status.ok()) return Annotate(absl::StrCat("pipeline[", pipeline.size(), "]"), status);
    if (text.empty()) return pipeline;
  }
}

}  // namespace hashmesh
