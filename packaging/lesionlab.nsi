; The Windows installer, for NSIS 3. It installs for one user, and needs no administrator.
; installers.py defines VERSION, SOURCE, KILOBYTES and OUTPUT.
!include LogicLib.nsh

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\LesionLab"
!define WINDOW "$INSTDIR\lesionlab-window.exe"

Name "LesionLab ${VERSION}"
OutFile "${OUTPUT}"
RequestExecutionLevel user
ManifestDPIAware true
InstallDir "$LOCALAPPDATA\Programs\LesionLab"
BrandingText "A research tool, not a medical device"
AutoCloseWindow true

Page instfiles
UninstPage uninstConfirm
UninstPage instfiles

; Windows deletes no program that is running, which is how this finds out.
!macro DeleteProgram NAME
  ${Do}
    Delete "$INSTDIR\${NAME}"
    ${IfNot} ${FileExists} "$INSTDIR\${NAME}"
      ${Break}
    ${EndIf}
    MessageBox MB_RETRYCANCEL "Please close LesionLab first." /SD IDCANCEL IDRETRY +2
    Abort
  ${Loop}
!macroend

; An earlier version's libraries must not mix with these. No user's file is among them.
!macro DeleteFiles
  !insertmacro DeleteProgram lesionlab-window.exe
  !insertmacro DeleteProgram lesionlab.exe
  RMDir /r "$INSTDIR\_internal"
!macroend

Section
  !insertmacro DeleteFiles
  SetOutPath "$INSTDIR"
  File /r "${SOURCE}"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  CreateShortcut "$SMPROGRAMS\LesionLab.lnk" "${WINDOW}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName LesionLab
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "${WINDOW}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" EstimatedSize ${KILOBYTES}
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
SectionEnd

Function .onInstSuccess
  MessageBox MB_YESNO "LesionLab is now in the Start menu. Open it?" /SD IDNO IDNO +2
  Exec '"${WINDOW}"'
FunctionEnd

Section Uninstall
  !insertmacro DeleteFiles
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\LesionLab.lnk"
  DeleteRegKey HKCU "${UNINSTALL_KEY}"
SectionEnd
