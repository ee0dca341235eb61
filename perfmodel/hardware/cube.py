"""The figures of the cube core."""

from __future__ import annotations

from .section import Section, figure


class Cube(Section):
    count: int = figure("cores", "cube cores; 0 stands for half the vector cores", ge=0, le=4096)
    l1_bytes: int = figure("B", "L1 of one core", gt=0, le=1 << 26)
    l1_bank_bytes: int = figure(
        "B", "a bank of L1, which is either read or written at a time", ge=1024
    )
    l0a_bytes: int = figure("B", "L0A, for the left operand", gt=0, le=1 << 26)
    l0b_bytes: int = figure("B", "L0B, for the right operand", gt=0, le=1 << 26)
    l0c_bytes: int = figure("B", "L0C, for the sums", gt=0, le=1 << 26)
    bias_table_bytes: int = figure("B", "the bias table, BT", gt=0, le=1 << 26)
    scale_table_bytes: int = figure(
        "B", "the Fixpipe's table of scales, FB", gt=0, le=1 << 26, multiple_of=256
    )
    index_bytes: int = figure(
        "B", "the indexes of a sparse operand in L0B", gt=0, le=1 << 26, default=16384
    )
    issue_cycles: float = figure("cycles", "issuing one instruction", fit=(2, 10, 40))
    steps_ahead: int = figure(
        "instructions", "Mmads by which the program may lead the cube", gt=0, default=32
    )
    depth_bytes: float = figure(
        "B/cycle", "of each row of 8-bit or 16-bit operands, for a fractal of sums", gt=0
    )
    float32_depth: float = figure(
        "per cycle", "elements of K in float32, for a fractal of sums", gt=0
    )
    hf32_depth: float = figure("per cycle", "the same in HF32 mode", gt=0)
    hf32_mantissa_bits: int = figure("bits", "what HF32 keeps of a mantissa", gt=0, lt=23)
    mmad_gap_cycles: float = figure("cycles", "added to each Mmad of a stream", fit=(1, 3, 24))
    mmad_latency_cycles: float = figure(
        "cycles", "from then until its sums are there", fit=(20, 60, 120)
    )
    l0a_bytes_per_cycle: float = figure("B/cycle", "L1 to L0A", gt=0)
    l0b_bytes_per_cycle: float = figure("B/cycle", "L1 to L0B", gt=0)
    transposing_bytes_per_cycle: float = figure("B/cycle", "load_data_with_transpose to L0B", gt=0)
    table_bytes_per_cycle: float = figure("B/cycle", "L1 to the tables of biases and scales", gt=0)
    local_bytes_per_cycle: float = figure(
        "B/cycle", "any other write within the core, as from L0C to L1", gt=0
    )
    sums_per_cycle: float = figure("per cycle", "sums that a Fixpipe reads", gt=0)
    move_gap_cycles: float = figure("cycles", "added to each move within the core", fit=(1, 2, 12))
    move_latency_cycles: float = figure(
        "cycles", "from then until its bytes are there", fit=(10, 30, 80)
    )
    l1_conflict_factor: float = figure(
        "", "slowdown of a load from a bank of L1 that MTE2 is writing", ge=1, fit=(1, 1.3, 2)
    )
    in_bytes_per_cycle: float = figure("B/cycle", "one core's MTE2 port", gt=0, fit=(64, 165, 256))
    nz_bytes_per_cycle: float = figure(
        "B/cycle",
        "the same, converting ND to NZ",
        gt=0,
        fit=(64, 110, 118),  # a lone core of the 910B has never been seen to do more
    )
    nz_row_cycles: float = figure(
        "cycles", "least time for each row of such a copy", fit=(0.5, 2, 8)
    )
    out_bytes_per_cycle: float = figure(
        "B/cycle", "one core's port to GM", gt=0, fit=(48, 116, 128)
    )
    fixpipe_min_cycles: float = figure("cycles", "least time that a Fixpipe holds that port")
    misaligned_share: float = figure(
        "", "how much of mte.misaligned_bytes a cube core's bursts lose", fit=(0.05, 1, 4)
    )
    object_step_cycles: float = figure(
        "cycles", "the Matmul object's scalar code for one Mmad", fit=(1, 170, 600)
    )
    object_load_cycles: float = figure(
        "cycles", "the same for one copy from GM to L1", fit=(1, 140, 600)
    )
    start_ns: float = figure(
        "ns", "a core's start, beyond that of a vector core", fit=(100, 2000, 6000), default=0.0
    )
    aliasing_pitch_bytes: int = figure(
        "B", "rows a multiple of this apart collide in memory; 0 if none do", ge=0, default=0
    )
    aliasing_loss: float = figure(
        "", "the share of their time that such rows lose", fit=(0.01, 0.2, 1), default=0.0
    )
    miss_cycles_per_kib: float = figure(
        "cycles",
        "added at the MTE2 port for each KiB from HBM, since few requests can be in flight",
        fit=(0.5, 12, 32),
        default=0.0,
    )
    same_line_share: float = figure(
        "",
        "how much of l2.same_line_ns a load loses if all other cube cores wait for its lines",
        fit=(0.01, 1, 4),
        default=1.0,
    )
