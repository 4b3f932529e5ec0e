from . import stacks as stacks
