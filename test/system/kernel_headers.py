# SPDX-License-Identifier: BSD-3-Clause
"""Linux's include/linux/mlx5 from a Debian package, and the values that a compiler finds there."""

import re
import subprocess
import tempfile
from pathlib import Path

import tree

# What the headers expect from the rest of the kernel.
KERNEL_PRELUDE = """
#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
typedef uint8_t u8;
typedef uint16_t u16, __be16;
typedef uint32_t u32, __be32;
typedef uint64_t u64, __be64;
#define __iomem
#define __packed __attribute__((packed))
#define PAGE_SIZE 4096
#define BIT(n) (1ULL << (n))
#define BIT_ULL BIT
#define GENMASK(high, low) (2 * BIT(high) - BIT(low))
#define DECLARE_FLEX_ARRAY(type, name) type name[0]
#define struct_group(name, ...) __VA_ARGS__
#define cpu_to_be32 htobe32
#define wmb()
#define mlx5_write64(value, place)
struct mlx5_core_cq { u32 cqn, cons_index, arm_sn; __be32 *set_ci_db, *arm_db; };

/* The bits of a CQE's byte that one of Linux's accessors looks at. */
#define MASK_OF(accessor, byte) ({ \\
    unsigned int mask = 0; \\
    for (unsigned int bit = 1; bit <= 0x80; bit <<= 1) \\
        mask |= accessor(&(struct mlx5_cqe64){.byte = bit}) ? bit : 0; \\
    mask; })
#define SHIFT_OF(mask) __builtin_ctz(mask)
/* The doorbell record after a call that names `cq`, whose members are the further arguments. */
#define RECORD_AFTER(call, ...) ({ \\
    __be32 record; \\
    struct mlx5_core_cq cq = {.set_ci_db = &record, .arm_db = &record, __VA_ARGS__}; \\
    call; \\
    be32toh(record); })
"""


def without_comments(text):
    return re.sub(r"(?s)/\*.*?\*/", "", text)


def enumerators(text):
    return [name for body in re.findall(r"\benum\b[\w\s]*\{([^}]*)\}", text)
            for name in re.findall(r"(?:^|,)\s*([A-Za-z_]\w*)", re.sub(r"\([^()]*\)", "", body))]


def evaluate(prelude, expressions, flags=()):
    """The values of C expressions."""
    with tempfile.TemporaryDirectory(prefix="ibex.") as folder:
        source, program = Path(folder, "values.c"), Path(folder, "values")
        source.write_text("\n".join([
            "#include <stddef.h>", "#include <stdio.h>", prelude,
            "#define END_OF(type, path) (offsetof(type, path) + sizeof(((type *)0)->path))",
            "int main(void) {",
            *(f'printf("%llu\\n", (unsigned long long)({each}));' for each in expressions), "}"]))
        tree.run("cc", "-w", *flags, "-o", program, source)
        return list(map(int, tree.run(program).split()))


class KernelHeaders:
    def __init__(self):
        done = subprocess.run(tree.ROOT / "devtools/kernel-headers", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.folder = Path(done.stdout.strip())
        self.package = (self.folder / "package").read_text().strip()
        ifc = re.sub(r"DECLARE_FLEX_ARRAY\((.*), (\w+)\)", r"\1 \2[]", self._text("mlx5_ifc.h"))
        self._ifc_constants = set(enumerators(ifc))
        self._layouts = dict(
            re.findall(r"(?ms)^(?:struct|union) mlx5_ifc_(\w+)_bits \{(.*?)^\}", ifc))
        # The other headers need the whole kernel, so definitions are taken from them one by one.
        self._definitions = {}
        for name in "device", "qp", "cq", "doorbell", "driver", "vport", "port", "fs":
            self._index(self._text(f"{name}.h"))
        del self._definitions["mlx5_core_cq"], self._definitions["mlx5_write64"]

    def _text(self, name):
        return without_comments((self.folder / "linux/mlx5" / name).read_text())

    def _index(self, text):
        for block in re.findall(r"(?ms)^enum\b[\w\s]*\{.*?^\};", text):
            self._definitions.update(dict.fromkeys(enumerators(block), block))
        for pattern in (r"^(struct (\w+) \{.*?^\}[ \w]*;)", r"^(static inline [^(]*?(\w+)\(.*?^\})",
                        r"^(#define\s+(\w+)(?:\\\n|[^\n])*)"):
            # MLX5_CAP_ROCE is both an enumerator and a macro with arguments.
            self._definitions.update({name: block
                                      for block, name in re.findall(f"(?ms){pattern}", text)
                                      if not self._definitions.get(name, "").startswith("enum")})

    def has_constant(self, name):
        return name in self._ifc_constants or name in self._definitions

    def has_layout(self, layout):
        return layout in self._layouts

    def declaration(self, layout, member):
        """The path of a member, which may lie in a union, and the layout that it has; or None."""
        body = self._layouts.get(layout, "")
        if found := re.search(rf"(?:u8|mlx5_ifc_(\w+)_bits)\s+{member}\s*([\[;][^;]*?);?$", body,
                              re.M):
            inside = re.match(r"[^{]*?\}\s*(\w+);", body[found.end():])
            return (f"{inside[1]}.{member}" if inside else member), found[1]
        for union, name in re.findall(r"union mlx5_ifc_(\w+)_bits\s+(\w+);", body):
            if found := self.declaration(union, member):
                return f"{name}.{found[0]}", found[1]
        return None

    def is_open_ended(self, layout, member):
        return re.search(rf"\b{member}\[\]", self._layouts[layout]) is not None

    def _collect(self, text, blocks, seen):
        for name in re.findall(r"\w+", text):
            block = self._definitions.get(name)
            if block is not None and block not in seen:
                seen.add(block)
                self._collect(block, blocks, seen)
                blocks.append(block)

    def evaluate(self, expressions):
        blocks = []
        self._collect(" ".join(["mlx5_cqe64", *expressions]), blocks, set())
        return evaluate("\n".join([KERNEL_PRELUDE, "#include <linux/mlx5/mlx5_ifc.h>", *blocks]),
                        expressions, ["-I", self.folder])
