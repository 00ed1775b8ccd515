#include "commands/tune/variants.h"

#include "base/placeholders.h"
#include "support/expect.h"

namespace tokenpace::tune {
namespace {

constexpr const char* opening = "command = ['true', '--port', '{port}', '--slots={slots}']\n";

Variants variants_of(const std::string& rest, RecipeArguments given = {}) {
  return {config::parse_recipe(opening + rest, "r.toml"), std::move(given)};
}

TEST(Placeholders, OnlyANameInBracesIsOne) {
  const auto marked = [](const std::string& name) { return "<{" + name + "}>"; };
  EXPECT_EQ(fill_placeholders(R"({"model":"{draft}","a":{"b":1}} {} {x y} {{kept}} {)", marked),
            R"({"model":"<{draft}>","a":{"b":1}} {} {x y} {kept} {)");
}

TEST(Recipe, KeepsTheOrderOfTheFile) {
  const Variants variants = variants_of(
      "[vary]\nslots = [8, 1]\n[vary.cache]\non = []\nhalf = { args = ['--share', 0.5], env = { A "
      "= 1 } }\n");
  EXPECT_EQ(variant_name(variants.recipe(), {1, 1}), "slots=1 cache=half");
  EXPECT_EQ(command_line(variants.command({0, 0})), "true --port 8000 --slots=8");
  EXPECT_EQ(command_line(variants.command({1, 1}, 99)), "A=1 true --port 99 --slots=1 --share 0.5");
}

TEST(Recipe, MistakesNameTheirLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[vary]\nslots = [1]", "r.toml:3: slots must be a list or a table of 2"},
      {"[vary]\nslots = [1, 1]", "r.toml:3: an option of slots is blank, or given twice"},
      {"[vary]\nslots = [1, 2]\nsize = [1, 2]", "r.toml:4: nothing uses the value of size"},
      {"[vary.slots]\na = []\nb = []", "a has no value for {slots}"},
      {"[vary.x]\na = []\nb = '--fast on'",
       "r.toml:4: b must be a list with one word in each item"},
      {"[vary.x]\na = []\nb = ['{file}']", "r.toml:4: b needs a make command"},
      {"redy = 1\n[vary]\nslots = [1, 2]", "The nearest is ready"},
      {"ready = { timeout = 5 }\n[vary]\nslots = [1, 2]", "r.toml:2: timeout must be a time"},
      {"lossy = ['slot']\n[vary]\nslots = [1, 2]", "Did you mean slots?"},
      {"[vary]\nport = [1, 2]", "port and file are taken"},
      {"", "needs a command, and a setting"},
      {"[vary]\nslot = { a = [], b = [] }", "needs a value for {slots}"}};
  for (const auto& [rest, expected] : cases)
    EXPECT_THAT(error_from([&, text = rest] { variants_of(text); }), HasSubstr(expected));
  EXPECT_THAT(
      error_from([] { config::parse_recipe("command = ['x']\n[vary.a]\nb = []\nc = []", "r"); }),
      HasSubstr("does not tell the engine its port"));
}

TEST(Recipe, EachBuiltInOneVariesAllSixKinds) {
  ASSERT_EQ(config::built_in_recipes().size(), 3);
  for (const auto& [name, text] : config::built_in_recipes()) {
    const config::Recipe recipe = config::parse_recipe(text, name);
    config::Words settings;
    for (const config::Recipe::Choice& setting : recipe.settings) settings.push_back(setting.name);
    EXPECT_THAT(settings, testing::IsSupersetOf({"weights", "speculation", "prefill_chunk",
                                                 "kv_cache", "slots", "prefix_cache"}));
    EXPECT_THAT(recipe.command, Contains("127.0.0.1"));
  }
}

TEST(Variants, AValueIsOneWordWhateverItHolds) {
  const std::string value = "a b; $(rm x) '{port}'";
  const Variants variants = variants_of("[vary]\nslots = [1, 2]\nx = { a = ['{model}'], b = [] }",
                                        {.values = {{"model", value}}});
  EXPECT_EQ(variants.command({0, 0}).words.back(), value);
  EXPECT_THAT(command_line(variants.command({0, 0})),
              HasSubstr(R"('a b; $(rm x) '\''{port}'\''')"));
}

TEST(Variants, AnOptionThatCannotBeTriedIsLeftOutAndNamed) {
  Variants variants = variants_of(
      "help = ['true', '--help']\n[vary]\nslots = [1, 2]\n[vary.x]\nplain = []\ndraft = "
      "['{draft}']\n"
      "made = { args = ['{file}'], make = ['no-such-program', '{file}'] }\n"
      "old = ['--cache']\nnew = ['--cache_size', '-1', '-np', '--config.a=1']\n");
  variants.keep_those_named_in("--port N, --slots\n\x1b[1m--cache-size\x1b[0m -np,--config");
  config::Words messages;
  for (const Warning& warning : variants.left_out()) messages.push_back(warning.message);
  EXPECT_THAT(
      messages,
      ElementsAre("x=draft is not tried: it needs --draft.", HasSubstr("no no-such-program"),
                  "x=old is not tried: the installed engine's help has no --cache."));
  EXPECT_THAT(error_from([&] { variants.keep_those_named_in("--port --slots-max"); }),
              HasSubstr("help has no --slots."));
}

TEST(Variants, TheOlderSpellingIsUsedWhereTheHelpHasOnlyThat) {
  for (const std::string flag : {"--new", "--old"}) {
    Variants variants = variants_of(
        "help = ['true']\n[vary]\nslots = [1, 2]\nx = { a = [], b = { args = ['--new'], older = "
        "['--old'] } }");
    variants.keep_those_named_in("--port --slots " + flag);
    EXPECT_EQ(variants.command({0, 1}).words.back(), flag);
  }
}

TEST(Variants, AValueThatNothingTakesIsRefused) {
  EXPECT_THAT(
      error_from([] { variants_of("[vary]\nslots = [1, 2]", {.values = {{"prot", "1"}}}); }),
      HasSubstr("has no {prot}"));
  EXPECT_THAT(error_from([] { variants_of("[vary]\nslots = [1, 2]", {.only = {"slot"}}); }),
              HasSubstr("Did you mean slots?"));
}

TEST(Invocation, KeysAreNotShown) {
  const Invocation invocation{{"x", "--apikey", "key1", "key2", "-n", "1", "--hf-token=key3",
                               "--max-tokens", "5", "--eos-token", "end"},
                              {{"PGPASSWORD", "key4"}}};
  EXPECT_EQ(command_line(invocation),
            "PGPASSWORD='***' x --apikey '***' '***' -n 1 '--hf-token=***' --max-tokens 5 "
            "--eos-token end");
  EXPECT_THAT(secrets_in(invocation), testing::IsSupersetOf({"key1", "key2", "key3", "key4"}));
}

}  // namespace
}  // namespace tokenpace::tune
