"""The one table of settings, under Hadoop's names and their old aliases, a module to a topic."""
# ruff: noqa: F403, I001

from fastmr.settings.table import *
from fastmr.settings.jobs import *
from fastmr.settings.inputs import *
from fastmr.settings.outputs import *
from fastmr.settings.commits import *
from fastmr.settings.sorting import *
from fastmr.settings.shuffle import *
from fastmr.settings.faults import *
from fastmr.settings.cluster import *
from fastmr.settings.scratch import *
from fastmr.settings.watching import *
from fastmr.settings.lookup import Settings as Settings
