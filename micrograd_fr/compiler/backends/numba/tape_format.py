"""The layout of a tape: the array of int32 that assembler.py writes and the kernels interpret.

Memory is one float64 array with four regions of REGION_SIZE elements each. An address is an offset
within a region. A uniform instruction has one element per region. A varying instruction has a row
of CHUNK_SIZE elements, one per example, and consecutive rows are ROW_STRIDE apart.
"""

VALUE_REGION = 0
LOCAL_GRAD_REGION = 1  # For first operands. The next region is for second operands.
GRAD_REGION = 3
REGION_COUNT = 4

# The header starts with these fields.
REGION_SIZE = 0
CHUNK_SIZE = 1
FIRST_INPUT = 2  # An address.
FIRST_UNIFORM_RESULT = 3  # An address. The results of uniform instructions are consecutive.
TRAINED_COUNT = 4
ROW_STRIDE = 5
PANEL = 6  # The address of scratch memory for MATMUL.

# The rest of the header holds the start of each section, which ends where the next one starts.
UNIFORM_CODE = 7  # Records of (opcode number, first operand, second operand).
UNIFORM_EDGES = 8  # (node, operand, local gradient), the last negated if it may be inactive.
BROADCASTS = 9  # (destination, source): uniform values to repeat across one vector.
VARYING_CODE = 10  # Group instructions, described below.
CLEARED_ROWS = 11  # The rows whose gradient must be zero before the backward pass.
OUTPUTS = 12
END = 13
HEADER_SIZE = 14

PANEL_WIDTH = 48
MAX_TILE_HEIGHT = 6
UNIFORM_INSTRUCTION_SIZE = 3
EDGE_SIZE = 3
BROADCAST_SIZE = 2
GROUP_INSTRUCTION_SIZE = 14

# A group instruction computes ROW_COUNT rows. RESULTS, A and B are the tape positions of address
# lists. Each field of the second operand, B, directly follows that of the first, A.
OPCODE = 0
ROW_COUNT = 1
RESULTS = 2
A = 3
B = 4
A_GRAD_MODE = 5
B_GRAD_MODE = 6
REQUIRES_GRAD = 7

# The remaining fields of an elementwise instruction. Its OPCODE is from opcodes.OPCODE_NUMBERS.
A_STRIDE = 8  # 1 for a row, and 0 for a broadcast uniform value.
B_STRIDE = 9
HAS_INACTIVE_BRANCH = 10
A_HAS_CONSTANT_GRAD = 11  # If so, the local gradient is stored once, in the first row.
B_HAS_CONSTANT_GRAD = 12
A_LOCAL_GRAD_REGION = 13  # LOCAL_GRAD_REGION, or GRAD_REGION: see MULTIPLY.

# The remaining fields of the other instructions, which have negative opcodes.
INNER_SIZE = 8

# A lists INNER_SIZE inputs, and B the biases. B_GRAD_MODE applies to the weights.
MATMUL = -1
WEIGHTS = 9  # An address.
WEIGHT_ROW_STRIDE = 10
WEIGHT_COLUMN_STRIDE = 11
HAS_TRAINED_BIAS = 12

# A lists the indices, and B the tape positions of tables of INNER_SIZE addresses.
GATHER = -2
TABLE_STRIDE = 9  # 1 if the elements are varying, and 0 if they are uniform.

# The reductions. A lists INNER_SIZE terms or left factors per row, and B the right factors.
SUM = -3
INNER_PRODUCT = -4
SUM_OF_SQUARES = -5

# Write modes: how a contribution or a product is written to its destination.
SKIP = 0
ASSIGN = 1
ADD = 2
# Only in the backward pass of MATMUL, if it is the only user of an activation's results. Their
# gradient rows then hold the activation's local gradients, so one product does both backward steps.
MULTIPLY = 3
PRODUCT_BLOCK_SIZE = 384  # A sum of more terms is computed in parts, so it cannot use MULTIPLY.
