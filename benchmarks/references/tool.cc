// Starts the server of a library's `bssl` tool, without the tool's other commands.
#include "internal.h"

namespace bssl {}
using namespace bssl;

int main(int argc, char **argv) { return !Server({argv + 1, argv + argc}); }
