<?xml version="1.0"?>
<!-- schtasks /Create /TN "protect send" /XML protect-send.task.xml -->
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>Send station files to the provincial broker</Description>
  </RegistrationInfo>
  <Triggers>
    <BootTrigger>
      <Enabled>true</Enabled>
    </BootTrigger>
    <!-- Starts the sender again within a minute if it has ended. -->
    <TimeTrigger>
      <Repetition>
        <Interval>PT1M</Interval>
      </Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
      <Enabled>true</Enabled>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Sender">
      <!-- LOCAL SERVICE: it needs no password, and no one has to log in. -->
      <UserId>S-1-5-19</UserId>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <!-- Without this, Windows ends the task after three days. -->
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Sender">
    <Exec>
      <Command>C:\Program Files\protect\protect.exe</Command>
      <Arguments>send --watch --rules "C:\Program Files\protect\rules.toml"</Arguments>
    </Exec>
  </Actions>
</Task>
