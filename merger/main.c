#include "merger/command.h"

int main(int argc, char **argv)
{
    return merge_command(argc, argv, (struct crew){.size = 1});
}
