"""The layers of docs/architecture.md are those of the build, and no folders include each other."""
import graphlib
import json
import os
import re
import shlex
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text()
LAYERS = re.findall(r"^\| `([a-z_/]+)/` \|", PAGE, re.M)


def include_paths():
    """The folders in which each library's sources look for a header."""
    units = json.loads(Path(os.environ["PLAIT_BUILD"], "compile_commands.json").read_text())
    return {re.search(r"CMakeFiles/(\w+)\.dir", unit["command"])[1]:
            [Path(word[2:]) for word in shlex.split(unit["command"]) if word.startswith("-I")]
            for unit in units if "CMakeFiles/plait_" in unit["command"]}


class Layout(unittest.TestCase):
    def setUp(self):
        self.paths = include_paths()

    def sees(self, layer, path):
        return any((folder / path).exists()
                   for folder in self.paths.get("plait_" + layer.replace("/", "_"), []))

    def test_a_layer_cannot_include_one_below_it(self):
        self.assertTrue(self.sees("broker/node", "qos/control/ownership.hpp"))
        self.assertLessEqual({name for name in self.paths if "precompiled" not in name},
                             {"plait_" + layer.replace("/", "_") for layer in LAYERS})
        for at, layer in enumerate(LAYERS):
            below = [each for each in LAYERS[at + 1:] if self.sees(layer, each)]
            self.assertEqual(below, [], layer)

    def test_the_sdk_sees_no_part_of_a_broker(self):
        self.assertEqual([each for each in LAYERS if self.sees("client", each)],
                         ["protocol", "transport", "client"])

    def test_the_kafka_bridge_sees_only_the_sdk_and_the_reader_of_settings(self):
        if "plait_kafka" not in self.paths:
            self.skipTest("librdkafka is missing")
        self.assertEqual([each for each in LAYERS if self.sees("kafka", each)],
                         ["protocol", "config", "client", "kafka"])
        self.assertFalse(self.sees("kafka", "config/settings.hpp"))

    def test_only_the_node_sees_all_its_parts(self):
        self.assertEqual([each for each in LAYERS if self.sees(each, "broker/node/layers.hpp")],
                         ["broker/node"])

    def test_the_folders_of_a_layer_form_no_circle(self):
        """The files at the top of a layer are its common ground, or its face."""
        for layer in LAYERS[:LAYERS.index("broker/server")]:
            uses = {}
            for file in (ROOT / layer).glob("*/**/*.?pp"):
                folder = file.relative_to(ROOT / layer).parts[0]
                found = re.findall(rf'#include "{layer}/(\w+)/', file.read_text())
                uses.setdefault(folder, set()).update(set(found) - {folder})
            with self.subTest(layer):
                graphlib.TopologicalSorter(uses).prepare()

    def test_the_page_names_only_code_that_exists(self):
        files = [file for layer in LAYERS for file in (ROOT / layer).rglob("*.?pp")]
        source = "".join(file.read_text() for file in files)
        functions = re.findall(r"`(\w+::\w+)`", PAGE)
        self.assertGreater(len(functions), 20)
        self.assertEqual([name for name in functions if f" {name}(" not in source], [])
        self.assertEqual([name for name in re.findall(r"`([A-Z][a-z]\w+)`", PAGE)
                          if not re.search(rf"(class|struct) {name}\b", source)], [])
        self.assertEqual([path for path in re.findall(r"`([\w/]+\.[ch]pp)`", PAGE)
                          if not any(file.match(path) for file in files)], [])
