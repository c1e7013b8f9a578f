; The Windows installer, for Inno Setup 6. It needs no administrator.
[Setup]
AppName=LesionLab
AppVersion={#Version}
DefaultDirName={autopf}\LesionLab
DisableProgramGroupPage=yes
PrivilegesRequired=lowest
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
UninstallDisplayIcon={app}\lesionlab-window.exe

[InstallDelete]
; An earlier version's libraries must not mix with these. No user's file is in here.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "..\dist\lesionlab\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\LesionLab"; Filename: "{app}\lesionlab-window.exe"

[Run]
Filename: "{app}\lesionlab-window.exe"; Description: "Open LesionLab"; Flags: nowait postinstall skipifsilent
