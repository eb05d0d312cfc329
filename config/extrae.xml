<?xml version="1.0" encoding="UTF-8"?>
<!-- Extrae traces the application, and uncover adds the memory and network traffic:

         srun uncover extrae.xml libmpitrace.so ./app

     Extrae gets a copy of this file, and honours all of its own elements. -->
<trace enabled="yes" initial-mode="detail" type="paraver">
  <mpi enabled="yes">
    <counters enabled="yes"/>
  </mpi>

  <counters enabled="yes">
    <!-- Read by Extrae. -->
    <cpu enabled="yes" starting-set-distribution="1">
      <set enabled="yes" domain="all">PAPI_TOT_INS,PAPI_TOT_CYC</set>
    </cpu>
    <!-- Read by uncover. 10m is 10 milliseconds. -->
    <uncore enabled="yes" period="10m">UNC_M_CAS_COUNT:RD,UNC_M_CAS_COUNT:WR</uncore>
    <network enabled="yes" period="100m">port_xmit_data,port_rcv_data</network>
  </counters>

  <!-- Extrae's buffer for each thread, in events. -->
  <buffer enabled="yes">
    <size enabled="yes">500000</size>
  </buffer>

  <merge enabled="yes">app.prv</merge>
</trace>
