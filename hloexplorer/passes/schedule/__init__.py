"""schedule-postprocessing, and the two passes that give a module something for it to work on."""

from hloexplorer.passes.schedule.async_collectives import ASYNC_COLLECTIVE_CREATOR
from hloexplorer.passes.schedule.postprocessing import SCHEDULE_POSTPROCESSING
from hloexplorer.passes.schedule.scheduler import SCHEDULER

SCHEDULE_PASSES = (ASYNC_COLLECTIVE_CREATOR, SCHEDULER, SCHEDULE_POSTPROCESSING)
