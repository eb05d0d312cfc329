<?xml version="1.0" encoding="UTF-8"?>
<!-- A memory controller that the catalogue lacks, here Marvell ThunderX2's. This one is written from
     the kernel's driver and has not been run on hardware. Check yours on a compute node with
     uncover-info and its self-test. -->
<trace enabled="yes">
  <uncover enabled="yes">
    <!-- pmu: a folder of /sys/bus/event_source/devices, in which # is a number. Each is opened once
         on every CPU of its cpumask. cpu="GenuineIntel-6-85" would limit it to such CPUs, and
         hbm="yes" would keep it apart from DDR. A caveat is shown with every result. -->
    <family enabled="yes" name="ThunderX2" pmu="uncore_dmc_#"
            caveat="an estimate: the kernel counts one channel and multiplies it by 8">
      <!-- Fields of the PMU's format folder, or a name from its events folder. Several events add
           up with "+". Where the two directions cannot be told apart, write one <traffic>. -->
      <read bytes="64">event=0xf</read>
      <write bytes="64">event=0xb</write>
    </family>
  </uncover>
</trace>
